"""This package parses the text of specs and programs into syntax trees."""
