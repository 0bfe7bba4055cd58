"""Labels, counts and a density against a short run of exact MCMC on the latent values."""

import pytest

from tests.statistical.latent_oracle import CASES, compute_errors


@pytest.mark.parametrize("name", CASES)
def test_posterior_agrees_with_exact_mcmc(name):
    found = compute_errors(CASES[name](250, "plain"), steps=800)
    for quantity, allowed in (("mean", 0.15), ("inclusion", 0.05), ("log amplitude", 0.15)):
        assert found[quantity] < allowed + 3 * found[f"{quantity} noise"], found
    assert 0.9 < found["95% band holds, least"] < found["95% band holds, most"] < 0.99
