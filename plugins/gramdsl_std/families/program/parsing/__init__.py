"""This package scores a sequence under a program by parsing it, without enumerating the program's outputs."""
