"""Expectation propagation, for responses that are not Gaussian."""
