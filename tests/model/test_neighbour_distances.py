import numpy as np

from gpwidget.model.geometry import compute_neighbour_distances


def test_neighbours_in_many_columns_are_nearest():
    features = 1e6 + np.random.default_rng(0).random((300, 100))
    expected = np.sort(np.linalg.norm(features[:, None] - features, axis=2), axis=1)[:, :7]
    actual = compute_neighbour_distances(features, 7, probe_count=300)
    np.testing.assert_allclose(np.sort(actual, axis=0), np.sort(expected, axis=0), rtol=1e-8)
