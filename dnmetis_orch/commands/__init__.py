"""The commands other than `apply`."""
