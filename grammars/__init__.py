"""The shipped .gram files."""
