"""This package highlights .gram files. Its directory is also an extension for VS Code."""
