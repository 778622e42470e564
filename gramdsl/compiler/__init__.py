"""This package checks syntax trees, and compiles hypothesis grammars to tables for the runtime."""
