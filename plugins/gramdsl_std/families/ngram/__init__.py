"""Smoothed n-grams, the baseline of every comparison."""
