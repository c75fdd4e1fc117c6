"""Code that runs inside each queue's own environment. It imports nothing of the harness."""
