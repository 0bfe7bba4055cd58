"""A real Dask cluster of worker processes, on the loopback interface."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster, get_task_stream
from sklearn.model_selection import cross_val_score

import gpwidget as gw
from gpwidget.runtime.cluster import Cluster
from gpwidget.runtime.workers import Workers


@pytest.fixture(scope="module", name="client")
def start_client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, processes=True, **options) as cluster, Client(cluster) as client:
        client.wait_for_workers(2)
        yield client


@pytest.fixture(scope="module", name="data")
def make_data():
    generator = np.random.default_rng(0)
    X = generator.random((2100, 2))
    return X, np.abs(X[:, 0] - X[:, 1]) + 0.01 * generator.standard_normal(2100)


def make_model():
    settings = {"kernel": "matern32", "warp": False, "noise_sd": "constant", "mean": "constant"}
    return gw.GPRegressor(draws=400, progress=False, random_state=0, **settings)


def test_only_third_party_backend_is_cluster(client):
    assert Cluster.get_active() is None
    with joblib.parallel_config(backend="threading"):
        assert Cluster.get_active() is None
    with joblib.parallel_config(backend="dask"):
        assert Cluster.get_active().size == 2


def test_workers_inside_dask_task_use_one_local_thread(client):
    def describe_workers():
        workers = Workers()
        return workers.cluster is None, workers.threads

    with joblib.parallel_config(backend="dask"):
        results = joblib.Parallel(-1)(joblib.delayed(describe_workers)() for _ in range(2))
    assert results == [(True, 1)] * 2


def test_cross_validation_on_dask_matches_local_scores(client, data):
    X, y = (array[:60] for array in data)
    estimator = make_model().set_params(draws=20)
    # Run in a separate thread, so that a deadlock fails at the timeout.
    executor = ThreadPoolExecutor(1)

    def compute_remote_scores():
        with joblib.parallel_config(backend="dask"):
            return cross_val_score(estimator, X, y, cv=3, n_jobs=-1, error_score="raise")

    scores = executor.submit(compute_remote_scores).result(timeout=300)
    executor.shutdown()
    np.testing.assert_array_equal(scores, cross_val_score(estimator, X, y, cv=3))


def test_cluster_results_match_local_results_after_worker_loss(client, data, tmp_path):
    # The first worker to get a task exits; under load, a preselected one might get none.
    def register_single_worker_exit():
        from gpwidget.runtime import cluster

        def run_or_exit(*arguments, original=cluster._run_task):
            with suppress(FileExistsError):
                if cluster._payload_cache:
                    (tmp_path / "died").touch(exist_ok=False)
                    os._exit(1)
            return original(*arguments)

        cluster._run_task = run_or_exit

    local, remote = make_model().fit(*data), make_model()
    client.run(register_single_worker_exit)
    new = np.random.default_rng(1).random((1500, 2))
    with joblib.parallel_config(backend="dask"):
        remote.fit(*data)
        client.wait_for_workers(2)
        with get_task_stream(client) as task_stream:
            predictions = remote.predict(new, return_std=True)

    assert (tmp_path / "died").exists()
    assert task_stream.data
    np.testing.assert_array_equal(
        remote._fitted.result.draws.points, local._fitted.result.draws.points
    )
    np.testing.assert_allclose(predictions, local.predict(new, return_std=True), rtol=1e-9)
