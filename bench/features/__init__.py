"""Large or timed measurements of single features, each run as a module."""
