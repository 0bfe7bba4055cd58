"""Model fitting: the search for the posterior mode, followed by warm-up and sampling."""
