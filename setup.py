import os
import sys
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup

SOURCES = Path("gpwidget/_ext")
CHECKED = os.environ.get("GPWIDGET_BOUNDS_CHECKS") == "1"
# A lower level compiles several times faster, for builds whose speed does not matter.
OPTIMIZATION = f"-O{os.environ.get('GPWIDGET_OPTIMIZATION_LEVEL', 3)}"
# These let loops over exp and sqrt vectorise; -ffast-math would change the whole process.
FLAGS = [OPTIMIZATION, "-fno-trapping-math", "-fno-math-errno", "-g1" if CHECKED else "-g0"]

extensions = [
    Extension(
        f"gpwidget._ext.{source.stem}",
        [str(source)],
        include_dirs=[str(SOURCES), numpy.get_include()],
        depends=[str(header) for header in SOURCES.glob("*.h")],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
        extra_compile_args=[] if sys.platform == "win32" else FLAGS,
    )
    for source in sorted(SOURCES.glob("*.pyx"))
]
# Each module would otherwise compile Cython's memoryviews again, which takes most of the build.
SHARED = "gpwidget._ext._cython_utilities"
extensions.append(Extension(SHARED, [str(SOURCES / "_cython_utilities.c")]))
directives = {
    "language_level": 3,
    "boundscheck": CHECKED,
    "initializedcheck": CHECKED,
    "show_performance_hints": not CHECKED,
    "wraparound": False,
    "cdivision": True,
}
setup(
    ext_modules=cythonize(
        extensions, compiler_directives=directives, shared_utility_qualified_name=SHARED
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
