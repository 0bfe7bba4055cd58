"""Group effects on many rows, at a cost that is linear in the number of groups."""
