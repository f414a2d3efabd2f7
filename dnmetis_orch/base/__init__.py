"""Errors, files, locks and processes: what every other folder stands on."""
