"""The compiled core: kernel matrices, linear algebra, priors and the Metropolis-Hastings loop."""
