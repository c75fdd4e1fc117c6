"""A small shop whose jobs live in its own database."""
