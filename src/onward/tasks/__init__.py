"""What a task is: its options, its arguments and a call of it. Nothing here does I/O."""
