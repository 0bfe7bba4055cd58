from gpwidget._types import Bools, Floats

def log_densities(rows: Floats, x: Floats, stretch: Floats) -> Floats: ...

class Prior:
    size: int
    def __init__(
        self, rows: Floats, selectable: Bools, log_subset: Floats, concentration: Floats
    ) -> None: ...
    def __call__(self, point: Floats, weights: Floats) -> float: ...
