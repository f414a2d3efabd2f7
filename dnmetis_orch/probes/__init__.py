"""A class for each way to exercise a loaded model. `kinds.py` lists them."""
