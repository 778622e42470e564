"""Fitting a spec's models to data sets within a budget."""
