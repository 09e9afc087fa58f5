"""Test loss of each strategy against other ways to combine models."""
