"""The stages of `apply`, each joining the folders below for one purpose."""
