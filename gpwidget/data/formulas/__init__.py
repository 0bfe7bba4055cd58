"""R-style formulas: parsing, expression evaluation and name resolution."""
