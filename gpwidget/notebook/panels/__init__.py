"""Builders of each dashboard panel's snapshot fields."""
