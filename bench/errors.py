class BenchError(Exception):
    """One side could not be measured. The others go on."""
