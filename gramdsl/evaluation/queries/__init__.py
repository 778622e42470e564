"""This package answers queries about a language, using only `Language` and its capabilities."""
