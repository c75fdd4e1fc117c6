"""Housekeeping: rescue, schedules, and the leader's duties."""
