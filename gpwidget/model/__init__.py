"""The statistical model: kernels, features, priors and how they combine."""
