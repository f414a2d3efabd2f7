"""Declarative tests of models and custom operators on Ascend NPUs.

The names in `__all__` are the Python API. Everything else is internal, and may change.
"""

__version__ = "0.1.0"
__all__ = ["__version__"]
