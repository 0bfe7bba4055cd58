import pytest

from gpwidget._ext import kernels


@pytest.fixture(scope="module", params=kernels.instruction_sets())
def instruction_set(request):
    kernels.use_instruction_set(request.param)
    yield request.param
    kernels.use_instruction_set(kernels.instruction_sets()[-1])
