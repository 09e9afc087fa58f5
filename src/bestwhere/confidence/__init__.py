"""Confidence sets from losses or log-likelihoods."""
