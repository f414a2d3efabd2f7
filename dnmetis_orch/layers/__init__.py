"""Finding the node at which a model goes wrong, from a dump of its tensors."""
