"""Sets of families on pieces of the range, joined into whole distributions."""
