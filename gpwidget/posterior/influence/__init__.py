"""How f depends on each input: effects, importance and slopes."""
