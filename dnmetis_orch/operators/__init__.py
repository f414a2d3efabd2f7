"""Testing one operator: its trials, its call, and what can be wrong with it."""
