from gpwidget._types import Floats, Ints

NOISE: int

class Sweep:
    def __init__(
        self,
        arrays: list[Floats],
        parts: Ints,
        variances: Floats,
        roughness: Floats,
        offset: float,
        jitter: float,
        directions: Ints,
        residuals: Floats | None,
        regressors: Floats,
        max_block_size: int,
    ) -> None: ...
    @property
    def value(self) -> float: ...
    @property
    def derivatives(self) -> tuple[Floats, Floats, Floats]: ...
    @property
    def half_log_determinant(self) -> float: ...
    @property
    def gram(self) -> Floats: ...
    def add(self, rows: Ints, edges: Ints, target_counts: Ints) -> bool: ...
