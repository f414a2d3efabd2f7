"""What a run leaves behind, and reading it again as a baseline."""
