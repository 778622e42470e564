"""This package parses and formats the rule notation of grammars and machines."""
