"""What all suites share: data splits, methods, measurement and reports."""
