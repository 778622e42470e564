"""This package learns programs with inputs from the rows of a table."""
