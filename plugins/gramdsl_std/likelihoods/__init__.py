"""This package holds the built-in likelihoods, which score data under a program's outputs."""
