"""Sets of families that the data cannot rule out."""
