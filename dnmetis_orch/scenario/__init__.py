"""The scenario file: its models, how it is read, and the cases that it declares."""
