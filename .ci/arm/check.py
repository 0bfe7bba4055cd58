"""Checks that the aarch64 build of the vector code uses NEON and agrees with the x86-64 one.

Run it on x86-64 with AVX2, after
`apt-get install clang gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user`.
"""

import math
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

HERE = Path(__file__).resolve().parent
# Those of setup.py, and the -fwrapv that Python adds.
FLAGS = ["-O3", "-fno-trapping-math", "-fno-math-errno", "-fwrapv"]
SOURCE = ["-I", HERE.parents[1] / "gpwidget" / "_ext", HERE / "driver.c"]
COMPILERS = {"gcc": ["aarch64-linux-gnu-gcc"], "clang": ["clang", "--target=aarch64-linux-gnu"]}
TOLERANCE = 1e-13
# Pivots and the ends of loops are scalar.
LEAST_VECTOR_SHARE = 0.8

Calls = list[tuple[str, list[float]]]


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def results(compiler: list[str], *emulator: str) -> Calls:
    with TemporaryDirectory() as folder:
        program = Path(folder, "driver")
        output(*compiler, *FLAGS, *SOURCE, "-static", "-lm", "-o", program)
        lines = map(str.split, output(*emulator, program).splitlines())
    return [(name, [float.fromhex(value) for value in values]) for name, *values in lines]


def largest_errors(found: Calls, expected: Calls) -> dict[str, float]:
    """For each routine, relative to the largest result of the same call."""
    errors: dict[str, float] = {}
    for (name, values), (_, truth) in zip(found, expected, strict=True):
        error = max(abs(a - b) for a, b in zip(values, truth, strict=True))
        if not all(map(math.isfinite, values + truth)):
            error = math.inf
        errors[name] = max(errors.get(name, 0), error / (max(map(abs, truth)) or 1))
    return errors


def vector_share(assembly: str, routine: str) -> float:
    """The share of a routine's products, quotients and roots that are NEON instructions."""
    body = re.split(rf"^{routine}_neon_or_sse2:", assembly, flags=re.M)[1].split(".cfi_endproc")[0]
    operands = re.findall(r"^\tf(?:n?m(?:ul|la|ls|add|sub)|div|sqrt)\t(\w)", body, flags=re.M)
    return operands.count("v") / len(operands)


def main() -> bool:
    expected = results(["gcc"])
    passed = True
    print("compiler routine    error  NEON")
    for name, compiler in COMPILERS.items():
        assembly = output(*compiler, *FLAGS, *SOURCE, "-S", "-o", "-")
        for routine, error in largest_errors(results(compiler, "qemu-aarch64"), expected).items():
            share = vector_share(assembly, routine)
            good = error <= TOLERANCE and share >= LEAST_VECTOR_SHARE
            print(f"{name:9}{routine:10}{error:6.0e}{share:6.0%}", "" if good else "FAILED")
            passed &= good
    return passed


if __name__ == "__main__":
    sys.exit(not main())
