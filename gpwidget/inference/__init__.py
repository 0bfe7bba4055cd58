"""Posterior inference: the likelihood, the Laplace approximation, MCMC and its diagnostics."""
