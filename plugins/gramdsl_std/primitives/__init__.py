"""This package defines the built-in primitive sets, which a spec imports with `use NAME`.

A function's name is its name in specs, and the first line of its docstring is shown by `gramdsl plugins`.
"""
