"""What plugins can add, and how it is found."""
