"""Datasets: listing their samples, and turning samples into a model's inputs."""
