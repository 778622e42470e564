"""Readers of the files that researchers already have."""
