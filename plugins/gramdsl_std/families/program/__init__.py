"""This package implements the family of stochastic programs."""
