"""This package holds the built-in samplers, which explore the posterior over programs."""
