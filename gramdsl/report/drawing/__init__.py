"""This package draws figures with matplotlib. That is slow to import, so import these modules lazily."""
