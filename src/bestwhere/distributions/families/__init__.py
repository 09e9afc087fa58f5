"""The formulas of each family, declared once."""
