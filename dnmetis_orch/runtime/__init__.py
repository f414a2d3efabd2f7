"""Where and how cases run: the steps of a case, on local devices or on Ray."""
