"""Posterior summaries of group effects."""
