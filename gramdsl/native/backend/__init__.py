"""The only package that imports Numba. It is loaded only when a kernel is missing from the cache."""
