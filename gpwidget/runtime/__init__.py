"""Execution: background jobs, thread pools, BLAS limits and clusters."""
