"""Estimands that a user requests by name: contrasts, coefficients and surfaces."""
