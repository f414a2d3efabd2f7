"""A class for each kind of dataset. `kinds.py` lists them."""
