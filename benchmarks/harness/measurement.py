"""Timing, CPU limits and scores, the same for every method."""

import math
import multiprocessing
import os
import re
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from typing import Any, TypeVar

import numpy as np
from sklearn.metrics import log_loss, roc_auc_score

from benchmarks.harness.data import Floats, Split, generate_friedman
from benchmarks.harness.methods import INTERVAL_LEVELS, Method, Prediction

T = TypeVar("T")
Row = dict[str, Any]

# A forest can give the true label probability 0, and one such row would decide its `error`.
MIN_PROBABILITY = 1e-4


def get_cpu_time() -> float:
    """Return the CPU seconds of this process and of its finished child processes."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def measure_call(call: Callable[..., T], *args: Any, **kwargs: Any) -> tuple[T, dict[str, float]]:
    """Return the call's result, and its wall-clock `seconds` and `cpu_seconds` on all threads."""
    wall_start, cpu_start = time.perf_counter(), get_cpu_time()
    result = call(*args, **kwargs)
    cpu_seconds = get_cpu_time() - cpu_start
    return result, {"seconds": time.perf_counter() - wall_start, "cpu_seconds": cpu_seconds}


@contextmanager
def limit_cpu_time(timeout: int) -> Iterator[None]:
    """Have the system kill this process, or a child, after `timeout` more CPU seconds."""
    import resource

    previous = resource.getrlimit(resource.RLIMIT_CPU)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (math.ceil(time.process_time()) + timeout, previous[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_CPU, previous)


def iterate_in_subprocess(generate: Callable[..., Iterator[T]], *args: Any) -> Iterator[T]:
    """Yield the items of `generate(*args)`, which runs in a new process, and re-raise its error.

    Raises ChildProcessError if the process is killed, as by `limit_cpu_time`.
    """
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "catboost"])  # so that imports are not timed
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_send_items, args=(sender, generate, args))
    process.start()
    sender.close()
    try:
        while (item := receiver.recv()) is not None:
            if isinstance(item, Exception):
                raise item
            yield item
    except EOFError:
        raise ChildProcessError("killed at the CPU timeout, or crashed") from None
    finally:
        receiver.close()
        process.kill()
        process.join()


def _send_items(sender: Connection, generate: Callable[..., Iterator[Any]], args: tuple) -> None:
    warnings.simplefilter("ignore")
    try:
        for item in generate(*args):
            sender.send(item)
    except Exception as error:
        sender.send(error)
    sender.send(None)


def measure_method(method: Method, split: Split) -> tuple[Prediction, Row]:
    """Time the fit and the prediction together. Return the prediction, and its times and scores."""
    with warnings.catch_warnings(action="ignore"):
        prediction, times = measure_call(method, split)
    return prediction, _build_row(prediction, split, times)


def measure_in_subprocess(method: Method, split: Split, timeout: int, loo: bool = False) -> Row:
    """Return the row of `measure_method` from a new process, with `loo_rmse` if `loo` is True.

    A fit that fails is charged `timeout` CPU seconds, and `failure` gives the cause.
    """
    try:
        [row] = iterate_in_subprocess(_generate_row, method, split, timeout, loo)
        return row
    except (ImportError, FileNotFoundError):
        raise  # a peer that is not installed has not failed
    except Exception as error:
        failure = " ".join(f"{type(error).__name__}: {error}".split())[:120]
        return {"cpu_seconds": float(timeout), "failure": failure}


def _generate_row(method: Method, split: Split, timeout: int, loo: bool) -> Iterator[Row]:
    with limit_cpu_time(timeout):
        prediction, times = measure_call(method, split)
    row = _build_row(prediction, split, times)
    if loo and split.family != "labels" and hasattr(prediction.model, "loo"):
        row["loo_rmse"] = compute_rmse(prediction.model.loo()["fit"].to_numpy(), split.y)
    yield row


def _build_row(prediction: Prediction, split: Split, times: dict[str, float]) -> Row:
    row: Row = times | score_prediction(prediction, split)
    row["cpu_seconds"] = prediction.cpu_seconds or times["cpu_seconds"]
    if hasattr(prediction.model, "diagnostics_"):
        row["converged"] = int(prediction.model.diagnostics_.converged)
    return row


def warm_up(method: Method) -> None:
    """Run `method` on a small split, so that imports and first-call costs are not timed."""
    measure_method(method, generate_friedman(40, 5, seed=0, test_count=5))


def compute_rmse(predicted: Floats, observed: Floats) -> float:
    return float(np.sqrt(np.mean((predicted - observed) ** 2)))


def score_prediction(prediction: Prediction, split: Split) -> dict[str, float]:
    """Return `error`, the RMSE or the log loss clipped at `MIN_PROBABILITY`, and further scores.

    Labels add the unclipped `log_loss` and, for two labels, `auc_error` (1 - ROC AUC). Intervals
    add the weighted `interval_score`, and the `coverage` of the widest.
    """
    mean, y = np.asarray(prediction.mean), split.y_test
    if not np.isfinite(mean).all():
        raise ValueError("A prediction is not finite.")
    if split.family == "labels":
        probability = np.maximum(mean[np.arange(len(y)), y], MIN_PROBABILITY)
        scores = {"error": -np.log(probability).mean()}
        scores["log_loss"] = log_loss(y, mean, labels=np.arange(mean.shape[1]))
        if mean.shape[1] == 2:
            scores["auc_error"] = 1 - roc_auc_score(y, mean[:, 1])
        return scores
    scores = {"error": compute_rmse(mean, y)}
    if prediction.intervals:
        lower, upper = prediction.intervals
        distance = np.abs(y - np.clip(y, lower, upper))
        scores["interval_score"] = np.mean((upper - lower) * (1 - INTERVAL_LEVELS) / 2 + distance)
        scores["coverage"] = np.mean(distance[-1] == 0)
    return scores


def search_summary(model: Any, pattern: str) -> str:
    """Return the distinct matches of `pattern` in a gpwidget model's summary, joined by " + "."""
    text = " ".join(str(model.summary()).split())
    return " + ".join(dict.fromkeys(re.findall(pattern, text)))


def get_solver_name(model: Any) -> str:
    return search_summary(model, r"(?<=solver )[^;(:]+").strip()
