"""Partitions of the rows, blending, and validation on held-out rows."""
