"""Metrics, statistics and targets. Pure functions of what was measured."""
