"""Compile Python functions to machine code with Numba once, and load them afterwards without it."""
