"""This package parses the grammars that a spec declares, of every type in the Chomsky hierarchy."""
