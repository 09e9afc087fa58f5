"""Families, fits, and local and spliced confidence sets."""
