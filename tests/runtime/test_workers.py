import threading

import pytest

from gpwidget.runtime.tasks import parallel_map
from gpwidget.runtime.workers import Stopped, Workers


def test_one_computation_uses_every_thread():
    barrier = threading.Barrier(3, timeout=30)
    with Workers(3).open_pool():
        assert sorted(parallel_map(lambda _: barrier.wait(), range(3))) == [0, 1, 2]


def test_threads_beyond_concurrent_task_limit_run_subtasks():
    workers, barrier = Workers(3), threading.Barrier(3, timeout=30)
    workers.max_concurrent_tasks = 1
    with workers.open_pool():
        results = workers.map(
            lambda _: parallel_map(lambda _: barrier.wait(), range(3)), range(2), cost=1
        )
    assert [sorted(result) for result in results] == [[0, 1, 2]] * 2


def test_nested_computations_finish_in_order():
    def compute_row(row):
        return parallel_map(lambda column: sum(parallel_map(int, [row, column])), range(5))

    with Workers(2).open_pool() as workers:
        table = workers.map(compute_row, range(6), cost=1)
    assert table == [[row + column for column in range(5)] for row in range(6)]


@pytest.mark.parametrize("error", [KeyboardInterrupt, Stopped])
def test_pending_items_are_cancelled_after_interrupt_or_stop(error):
    workers, started, pause = Workers(2), [], threading.Event()

    def run_task(item):
        started.append(item)
        if item == 3 and error is Stopped:
            workers.stopping.set()
        elif item == 3:
            raise error
        pause.wait(0.01)

    with pytest.raises(error), workers.open_pool():
        parallel_map(run_task, range(1000))
    assert len(started) < 100
