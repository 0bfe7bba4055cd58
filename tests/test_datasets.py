"""The simulated data sets."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from gpwidget import datasets


@pytest.mark.parametrize("name", [name for name in datasets.__all__ if name != "Dataset"])
def test_dataset_is_reproducible_with_specified_noise_sd(name):
    make_dataset = getattr(datasets, name)
    data = make_dataset(n=400, random_state=1)
    np.testing.assert_array_equal(make_dataset(400, 1).y, data.y)
    assert len(data.X) == len(data.f) == 400
    assert np.std(data.y - data.f) == pytest.approx(0.1, abs=4 * 0.1 / np.sqrt(800))
    with pytest.raises(ValueError, match="positive"):
        make_dataset(0)


def test_swiss_roll_matches_published_function():
    data = datasets.swiss_roll(2000, 0)
    x1, x2, x3 = data.X.T * np.hypot(4.5 * np.pi, 15)
    radius = np.hypot(x1, x3)
    np.testing.assert_allclose(x1, radius * np.cos(radius), atol=1e-9)
    expected = 3 * ((2 * radius / np.pi - 7) / 3) ** 2 + np.pi * (x2 - 7.5) ** 2 / 15
    np.testing.assert_allclose(data.f, expected)


def test_inputs_are_scaled_to_unit_norm_or_diameter():
    for make_dataset in (datasets.swiss_roll, datasets.swiss_roll_and_curve):
        assert 0.98 < np.linalg.norm(make_dataset(20_000, 0).X, axis=1).max() < 1.0001
    assert pdist(datasets.rotating_image(100, 0, size=24).X).max() == pytest.approx(1, abs=0.01)
