"""The %gp magic, in a real IPython shell."""

import numpy as np
import pandas as pd
import pytest
from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

QUICK = "--kernel se --draws=20 --random-state 0"


@pytest.fixture
def shell(monkeypatch, tmp_path):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
    shell.run_line_magic("load_ext", "gpwidget")
    x = np.linspace(1, 2, 20)
    cars = pd.DataFrame({"x": x, "a --b": x[::-1] ** 2, "mpg": np.sin(3 * x)})
    shell.user_ns.update(cars=cars, half=lambda x: x / 2, shown=[])
    monkeypatch.setattr("gpwidget.notebook.magics.display", shell.user_ns["shown"].append)
    yield shell
    for dashboard in shell.user_ns["shown"]:
        dashboard.close()
    shell.restore_sys_module_state()
    InteractiveShell.clear_instance()


def test_magic_fits_displays_and_binds_model(shell):
    shell.run_cell(f"%gp m = mpg ~ . - `a --b` + {{x*x}} --data cars[2:] {QUICK}").raise_error()
    model = shell.user_ns["m"]
    assert list(model.inclusion_.index) == ["x", "x * x"]
    assert model.posterior_["t"].shape == (4, 20)
    assert len(model.loo()) == 18
    assert len(shell.user_ns["shown"]) == 1


def test_background_magic_without_name_resolves_user_function(shell):
    model = shell.run_line_magic("gp", f"mpg ~ half(x) --background --data cars {QUICK}")
    assert model._progress.background
    assert model.wait().score(shell.user_ns["cars"]) > 0.99


@pytest.mark.parametrize("line", ["", "--help", "-h"])
def test_magic_prints_help(shell, capsys, line):
    shell.run_line_magic("gp", line)
    assert "--background" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("line", "error", "message"),
    [
        ("m = mpg ~ x", UsageError, "--data"),
        ("m = mpg ~ x --data carz", UsageError, "carz"),
        ("m = mpg ~ x --data cars --kernal se", UsageError, "kernal"),
        ("m = mpg ~ z --data cars", ValueError, "no column 'z'"),
    ],
)
def test_invalid_line_keeps_earlier_model(shell, line, error, message):
    shell.user_ns["m"] = "earlier"
    with pytest.raises(error, match=message):
        shell.run_line_magic("gp", line)
    assert shell.user_ns["m"] == "earlier"
    assert shell.user_ns["shown"] == []


def test_unknown_column_prints_error_without_traceback(shell, capsys):
    shell.run_cell("%gp m = mpg ~ z --data cars")
    printed = capsys.readouterr().out
    assert printed.startswith("ValueError: ")
    assert "Traceback" not in printed


@pytest.mark.parametrize("binding", ["m =", ""])
def test_rerunning_line_stops_replaced_fit(shell, binding):
    line = f"{binding} mpg ~ x --data cars --background --kernel se --draws 1_000_000"
    models = [shell.run_line_magic("gp", line) or shell.user_ns["m"] for _ in range(3)]
    running = [model._progress.running for model in models]
    for model in models:
        model.stop()
    assert running == [False, False, True]
