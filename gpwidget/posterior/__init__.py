"""Posterior quantities: predictions, effects, checks and summaries."""
