"""Verdicts on targets. Pure functions of what was measured."""
