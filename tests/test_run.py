"""The script that sets up a checkout."""

import sys

import pytest

import run


@pytest.mark.skipif(sys.platform == "win32", reason="Windows environments hold copies")
def test_environment_links_to_its_python(tmp_path, monkeypatch):
    """A copy of a relocatable Python, such as uv's, cannot find its shared library."""
    monkeypatch.setattr(run, "VENV", tmp_path)
    monkeypatch.setattr(run, "SCRIPTS", tmp_path / "bin")
    monkeypatch.setattr(run, "call", lambda *_: 0)
    monkeypatch.setattr("venv.EnvBuilder._setup_pip", lambda *_: None)
    run.install("dev")
    assert (tmp_path / "bin" / "python").is_symlink()
