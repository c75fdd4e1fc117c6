"""Running jobs: the claim loop, the slots, the group commit, and a worker's life."""
