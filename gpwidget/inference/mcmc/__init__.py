"""Metropolis-Hastings transitions, and the adaptation that tunes them."""
