"""Weighted finite automata."""
