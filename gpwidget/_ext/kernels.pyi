from gpwidget._types import Floats

def instruction_sets() -> list[str]: ...
def use_instruction_set(name: str) -> None: ...
def correlate(kernel: int, squared_distances: Floats, slope: bool = ...) -> None: ...
def fill(
    kernel: int,
    left: Floats,
    right: Floats,
    out: Floats,
    variance: float,
    offset: float = ...,
    lower: bool = ...,
    accumulate: bool = ...,
    slope: bool = ...,
    roughness: float = ...,
) -> None: ...
