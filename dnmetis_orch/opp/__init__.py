"""Operator packages: read, observe, plan, install, and resolve operators."""
