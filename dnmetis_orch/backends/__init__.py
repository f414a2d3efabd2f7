"""Choosing and loading a backend, and running requests through it."""
