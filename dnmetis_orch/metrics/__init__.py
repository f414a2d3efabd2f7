"""A class for each way to score outputs. `kinds.py` lists them."""
