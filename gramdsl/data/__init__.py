"""Data sets of sequences and tables, and the code that reads, prepares and writes them."""
