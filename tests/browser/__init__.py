"""A package, so that the package-scoped browser and server end with these tests."""
