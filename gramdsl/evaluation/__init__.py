"""Judging fitted models side by side, and the verdict on the language."""
