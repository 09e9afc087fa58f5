"""The "blend" and "pick" strategies: weights on the models that vary from row to row."""
