"""Where Onward meets other software. Each module here needs its own extra."""
