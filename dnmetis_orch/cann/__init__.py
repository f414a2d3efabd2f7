"""A CANN installation: finding it, its environment, its devices, atc and .om files."""
