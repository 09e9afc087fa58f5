"""Simulations that check each stated confidence level."""
