"""The emulated toolkit: its layout, its atc, and the engine behind its libascendcl.so."""
