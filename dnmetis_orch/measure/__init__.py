"""Running a model: backends, the worker process, and how long to sample."""
