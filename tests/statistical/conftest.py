"""The tolerances here hold for any seed. To try another, set GPWIDGET_SEED."""

import os

import pytest


@pytest.fixture(scope="session")
def seed():
    return int(os.environ.get("GPWIDGET_SEED", 0))
