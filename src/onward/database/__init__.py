"""Transactions on SQLite and PostgreSQL, on Onward's connections or on a caller's."""
