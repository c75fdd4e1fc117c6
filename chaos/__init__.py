"""Real producers and workers under faults, and a checker of what Onward promises."""
