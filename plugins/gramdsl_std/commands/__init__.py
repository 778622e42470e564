"""This package defines the commands that query a declared or fitted grammar or machine."""
