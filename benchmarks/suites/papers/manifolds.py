"""The three experiments in section 5 of the first paper, with its sizes and replicate counts."""

from functools import cache, partial
from pathlib import Path

import numpy as np
from scipy.spatial.distance import pdist
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import ElasticNetCV
from sklearn.model_selection import GridSearchCV, ShuffleSplit

from benchmarks.harness.data import (
    Floats,
    Split,
    locate_data_file,
    simulate_dataset,
    split_with_noise,
)
from benchmarks.suites.papers.experiment import (
    Curve,
    Experiment,
    ModelFactory,
    create_paper_factory,
    create_regressor,
)
from gpwidget import priors

IMAGE_COUNT = 72
# The default model is not in the paper, and is the slowest.
DEFAULT_REPLICATES = 5


def create_kernel_ridge(seed: int) -> GridSearchCV:
    """Return the paper's kernel and noise, with t chosen on a tenth of the rows."""
    return GridSearchCV(
        KernelRidge(kernel="rbf", alpha=0.1**2),
        {"gamma": 1 / (2 * np.geomspace(0.002, 1, 10))},
        scoring="neg_mean_squared_error",
        cv=ShuffleSplit(1, test_size=0.1, random_state=seed),
    )


def create_elastic_net(seed: int, l1_ratio: float = 0.5) -> ElasticNetCV:
    return ElasticNetCV(l1_ratio=l1_ratio, alphas=10, eps=0.01, cv=3, tol=1e-3)


def list_kernel_methods(dimension: int) -> dict[str, ModelFactory]:
    return {
        "kNN prior": create_paper_factory(),
        "rescaled gamma": create_paper_factory(priors.RescaledGamma(dimension=dimension)),
        "kernel ridge": create_kernel_ridge,
    }


def build_surface_experiment(title: str, dataset: str) -> Experiment:
    sample = partial(simulate_dataset, dataset, test_count=5000)
    curves = [Curve(name, sample, create, 50) for name, create in list_kernel_methods(2).items()]
    curves.append(Curve("default", sample, create_regressor, DEFAULT_REPLICATES))
    return Experiment(title, (50, 100, 200, 400, 800, 1600), tuple(curves), single_point=True)


@cache
def read_cat_images(directory: Path) -> tuple[Floats, Floats]:
    """Return images and cos(angle) from coil_cat.npz: `X`, one image per row, and `angle`."""
    with np.load(locate_data_file(directory, "coil_cat.npz")) as arrays:
        X, degrees = arrays["X"].astype(float), arrays["angle"]
    return X / pdist(X).max(), np.cos(np.radians(degrees))


def sample_images(directory: Path | None, row_count: int, seed: int) -> Split:
    if directory is None:
        return simulate_dataset("rotating_image", row_count, seed, IMAGE_COUNT - row_count)
    return split_with_noise(*read_cat_images(directory), row_count, seed)


def build_image_experiment(directory: Path | None) -> Experiment:
    sample, methods = partial(sample_images, directory), list_kernel_methods(1)
    methods["lasso"] = partial(create_elastic_net, l1_ratio=1.0)
    methods["elastic net"] = create_elastic_net
    curves = [Curve(name, sample, create, 100) for name, create in methods.items()]
    curves.append(Curve("default", sample, create_regressor, 20))
    return Experiment("Lucky cat" if directory else "Rotating image", (18, 36, 54), tuple(curves))


def build_experiments(directory: Path | None) -> dict[str, Experiment]:
    """Return the experiments by name. The images are the COIL cat if `directory` is given."""
    return {
        "roll": build_surface_experiment("Swiss roll", "swiss_roll"),
        "roll-and-curve": build_surface_experiment("Swiss roll and curve", "swiss_roll_and_curve"),
        "images": build_image_experiment(directory),
    }
