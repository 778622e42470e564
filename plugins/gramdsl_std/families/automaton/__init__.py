"""Stochastic finite automata."""
