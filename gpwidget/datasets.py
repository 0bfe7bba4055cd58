"""Simulated regression problems whose true function is known.

Inputs are scaled by constants of the design, not of the sample, so rows from separate calls can
serve as training and test sets.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import pdist
from sklearn.utils import check_random_state

from gpwidget._types import Floats

__all__ = ["Dataset", "anisotropic", "rotating_image", "swiss_roll", "swiss_roll_and_curve"]

Seed = int | np.random.Generator | np.random.RandomState | None

_ROLL_LENGTH = 15.0
_ROLL_ANGLE_RANGE = (np.pi, 4.5 * np.pi)
_ROLL_NORM = float(np.hypot(_ROLL_ANGLE_RANGE[1], _ROLL_LENGTH))
_CURVE_RADIUS = 3.5 * np.pi
# Center (x, y), standard deviations (x, y) and intensity of each Gaussian spot in the image.
_SPOTS = (
    (0.0, 0.0, 0.30, 0.18, 0.6),
    (0.45, 0.15, 0.14, 0.14, 0.9),
    (-0.35, 0.3, 0.07, 0.2, 0.7),
    (0.1, -0.5, 0.16, 0.06, 0.5),
)


@dataclass(frozen=True)
class Dataset:
    """Inputs `X`, noisy observations `y`, and the noiseless values `f`."""

    X: Floats
    y: Floats
    f: Floats


def swiss_roll(n: int = 200, random_state: Seed = None, *, noise_sd: float = 0.1) -> Dataset:
    """A two-dimensional sheet rolled up in three dimensions (arXiv 2407.09286, section 5.2).

    The constants are those of the authors' notebook, and the largest possible row norm is 1.
    """
    rng = _make_generator(n, random_state)
    points = _sample_roll(n, rng)
    return _make_noisy_dataset(points / _ROLL_NORM, _evaluate_roll_function(points), noise_sd, rng)


def swiss_roll_and_curve(
    n: int = 200, random_state: Seed = None, *, noise_sd: float = 0.1
) -> Dataset:
    """Half the rows on the Swiss roll and half on a curve through it: a set of mixed dimension."""
    rng = _make_generator(n, random_state)
    points = np.where(
        rng.random((n, 1)) < 0.5, _sample_roll(n, rng), _evaluate_curve(rng.uniform(-1, 1, n))
    )
    largest_norm = np.linalg.norm(_evaluate_curve(np.linspace(-1, 1, 20_001)), axis=1).max()
    return _make_noisy_dataset(
        points / largest_norm, _evaluate_roll_function(points), noise_sd, rng
    )


def rotating_image(
    n: int = 72, random_state: Seed = None, *, size: int = 64, noise_sd: float = 0.1
) -> Dataset:
    """Images of one object at random angles, with f = cos(angle).

    A row holds `size * size` pixels, yet the rows lie on a closed curve, scaled to diameter 1.
    """
    rng = _make_generator(n, random_state)
    angles = rng.uniform(0, 2 * np.pi, n)
    diameter = pdist(_render_images(np.linspace(0, 2 * np.pi, 72, endpoint=False), size)).max()
    return _make_noisy_dataset(
        _render_images(angles, size) / diameter, np.cos(angles), noise_sd, rng
    )


def anisotropic(
    n: int = 200, random_state: Seed = None, *, inputs: int = 10, noise_sd: float = 0.1
) -> Dataset:
    """Uniform inputs of which the first three are relevant, with increasing lengthscales.

    f = sin(4 pi x0) + 2 sin(pi x1) x2 + x2.
    """
    if inputs < 3:
        raise ValueError(f"inputs must be at least 3, got {inputs}.")
    rng = _make_generator(n, random_state)
    X = rng.random((n, inputs))
    f = np.sin(4 * np.pi * X[:, 0]) + 2 * np.sin(np.pi * X[:, 1]) * X[:, 2] + X[:, 2]
    return _make_noisy_dataset(X, f, noise_sd, rng)


def _make_generator(n: int, random_state: Seed) -> np.random.Generator:
    if not isinstance(n, int | np.integer) or n < 1:
        raise ValueError(f"n must be a positive whole number, got {n!r}.")
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(check_random_state(random_state).randint(2**31))
    return np.random.default_rng(random_state)


def _make_noisy_dataset(X: Floats, f: Floats, noise_sd: float, rng: np.random.Generator) -> Dataset:
    return Dataset(X, f + rng.normal(0, noise_sd, len(f)), f)


def _sample_roll(n: int, rng: np.random.Generator) -> Floats:
    angle, axial_position = rng.uniform(*_ROLL_ANGLE_RANGE, n), rng.uniform(0, _ROLL_LENGTH, n)
    return np.column_stack([angle * np.cos(angle), axial_position, angle * np.sin(angle)])


def _evaluate_curve(position: Floats) -> Floats:
    major_angle, minor_angle = np.pi * position, 4 * np.pi * position
    return _CURVE_RADIUS * np.column_stack(
        [
            np.cos(major_angle) * np.cos(minor_angle),
            1 + np.cos(major_angle) * np.sin(minor_angle),
            np.sin(major_angle),
        ]
    )


def _evaluate_roll_function(points: Floats) -> Floats:
    radius = np.hypot(points[:, 0], points[:, 2])
    radial_term = 3 * ((radius - _CURVE_RADIUS) / (1.5 * np.pi)) ** 2
    return radial_term + (points[:, 1] - _ROLL_LENGTH / 2) ** 2 * np.pi / _ROLL_LENGTH


def _render_images(angles: Floats, size: int) -> Floats:
    axis = np.linspace(-1, 1, size)
    pixels = (axis + 1j * axis[:, None]).ravel()
    images = np.zeros((len(angles), size * size))
    for image, angle in zip(images, angles, strict=True):
        rotated = pixels * np.exp(-1j * angle)
        for center_x, center_y, sd_x, sd_y, intensity in _SPOTS:
            squared_distance = ((rotated.real - center_x) / sd_x) ** 2 + (
                (rotated.imag - center_y) / sd_y
            ) ** 2
            image += intensity * np.exp(-squared_distance / 2)
    return images
