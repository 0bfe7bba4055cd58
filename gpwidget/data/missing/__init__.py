"""Missing input values: their mask and their imputation."""
