"""The saved state, and files that are newer, damaged or cut off as they are written."""

import copy
import io
import pickle
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpwidget as gw
from gpwidget.storage import state
from tests.estimators.saved import make
from tests.estimators.waves import NEW, assert_same_draws, generate_wave

ROOT = Path(gw.__file__).parents[1]


@pytest.fixture(scope="module")
def model():
    fitted = gw.GPRegressor(gw.priors.Adaptive(scale=2), random_state=np.random.default_rng(0))
    fitted.fit(*generate_wave(300)).predict(NEW)
    return fitted


@pytest.fixture
def path(model, tmp_path):
    model.save(tmp_path / "model.pkl")
    return tmp_path / "model.pkl"


def run_python(code, *arguments):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=300)


@pytest.mark.parametrize("name", make.SAVED)
def test_pickle_names_only_estimator_and_numpy(name):
    named = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            named.add(name if module.startswith("gpwidget") else module.split(".")[0])
            return super().find_class(module, name)

    model = gw.load(make.SAVED[name])
    make.compute_predictions(model)
    model._listeners.append(lambda: None)
    Recorder(io.BytesIO(pickle.dumps(model))).load()
    assert named == {type(model).__name__, "numpy"}


def test_no_factor_matrix_is_saved(path):
    assert path.stat().st_size < 8 * 300**2 / 2


def test_copies_keep_settings_draws_and_generator(model):
    duplicate = copy.deepcopy(model)
    assert_same_draws(duplicate, model)
    assert (duplicate.prior, duplicate.diagnostics_) == (model.prior, model.diagnostics_)
    assert duplicate.random_state.bit_generator.state == model.random_state.bit_generator.state
    unfitted = copy.deepcopy(gw.GPRegressor(random_state=np.random.RandomState(3)))
    assert unfitted.random_state.rand() == np.random.RandomState(3).rand()
    assert not hasattr(unfitted, "posterior_")


def test_newer_file_asks_for_upgrade(model, path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(state, "FORMAT", state.FORMAT + 1)
        model.save(path)
    with pytest.raises(ValueError, match=r"newer gpwidget.*Upgrade") as error:
        gw.load(path)
    assert "damaged" not in str(error.value).replace(str(path), "")


def test_corrupted_file_is_rejected_or_loads_unchanged(model, path):
    whole, rng, refused = path.read_bytes(), np.random.default_rng(0), 0
    for content in (b"", whole[:40], whole[:-1], b"a,b\n1,2\n"):
        path.write_bytes(content)
        with pytest.raises(ValueError, match=r"model\.pkl is damaged"):
            gw.load(path)
    for index in rng.integers(len(whole), size=100):
        path.write_bytes(whole[:index] + bytes([whole[index] ^ 4]) + whole[index + 1 :])
        try:
            assert_same_draws(gw.load(path), model)
        except ValueError:
            refused += 1
    assert refused > 90


def test_invalid_file_or_path_error_names_cause(model, path):
    path.write_bytes(pickle.dumps([1]))
    with pytest.raises(ValueError, match="holds a list"):
        gw.load(path)
    with pytest.raises(FileNotFoundError, match="directory does not exist"):
        model.save(path.parent / "missing" / "model.pkl")


def test_saving_keeps_files_permissions_and_links(model, path):
    path.chmod(0o600)
    (link := path.with_name("latest.pkl")).symlink_to(path)
    model.save(link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600


FAILING_SAVES = """
import os, resource, signal, sys
import numpy as np
import gpwidget as gw
from tests.estimators.waves import NEW

path = sys.argv[1]
model = gw.load(path)
print(np.array(model.predict(NEW, return_std=True)).tobytes().hex(), flush=True)
model.set_params(chains=7)
resource.setrlimit(resource.RLIMIT_FSIZE, (os.path.getsize(path) // 2,) * 2)
try:
    model.save(path)
except OSError:
    print(*os.listdir(os.path.dirname(path)), flush=True)
signal.signal(signal.SIGXFSZ, lambda *_: os.kill(os.getpid(), signal.SIGKILL))
model.save(path)
"""


def test_save_is_atomic_and_loads_in_new_process(model, path):
    before = path.read_bytes()
    child = run_python(FAILING_SAVES, path)
    assert child.returncode == -signal.SIGKILL, child.stderr
    predictions, *files_after_the_full_disk = child.stdout.split()
    expected = np.ravel(model.predict(NEW, return_std=True))
    assert_array_equal(np.frombuffer(bytes.fromhex(predictions)), expected)
    assert files_after_the_full_disk == [path.name]
    assert path.read_bytes() == before
