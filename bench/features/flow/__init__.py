"""Limits, rates, unique jobs and delays, at full size."""
