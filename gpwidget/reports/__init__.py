"""Scores and the summary, shared by text, figure and dashboard."""
