"""This package implements one chart algorithm for context-free grammars, over several semirings."""
