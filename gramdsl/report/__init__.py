"""This package builds reports, and displays their sections in HTML, files and terminals."""
