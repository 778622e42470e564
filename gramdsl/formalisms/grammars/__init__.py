"""Weighted context-free grammars."""
