"""The scikit-learn estimators, `gp()`, and how they are saved."""
