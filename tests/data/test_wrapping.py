"""Parsing and validation of cyclic() and sphere() in a formula."""

import numpy as np
import pandas as pd
import pytest

from gpwidget.data.read import read_table
from gpwidget.data.table import Term
from gpwidget.model.terms import TERMS

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "y": RNG.normal(size=30),
        "hour": np.arange(30.0),
        "lon": np.linspace(-170, 170, 30),
        "lat": RNG.uniform(-80, 80, 30),
        "day": pd.date_range("2024-01-01", periods=30),
        "g": ["u", "v"] * 15,
    }
)


def read_formula_table(right, data=DATA, **options):
    return read_table(data, formula=f"y ~ {right}", kinds=TERMS, **options)


@pytest.mark.parametrize(
    ("right", "names", "periods", "spheres"),
    [
        ("cyclic(hour, 24) * g", ("hour", "g"), {0: 24}, ()),
        ("cyclic(day, period='7D') + I(day)", ("day", "I(day)"), {0: 7}, ()),
        ("cyclic(day, '90min')", ("day",), {0: 1 / 16}, ()),
        ("cyclic(day.dt.month, 12)", ("day.dt.month",), {0: 12}, ()),
        ("sphere(lat=lat, lon=lon) + linear(I(lat))", ("I(lat)", "lon", "lat"), {}, ((1, 2),)),
        (". - day - g + sphere(lon, lat)", ("hour", "lon", "lat"), {}, ((1, 2),)),
    ],
)
def test_wrapped_inputs_keep_column_names(right, names, periods, spheres):
    schema = read_formula_table(right).schema
    assert (schema.names, schema.periods, schema.spheres) == (names, periods, spheres)


def test_gp_component_accepts_wrapped_inputs():
    label = "gp(sphere(lon, lat), cyclic(hour, 24))"
    assert read_formula_table(f"{label} + g").terms[0] == Term("gp", (0, 1, 2), None, label)


def test_cyclic_values_are_reduced_to_one_period():
    table = read_formula_table("cyclic(hour, 24)").append_rows({"y": [0, 1], "hour": [-1.5, 48.5]})
    assert table.values[:, 0].tolist() == [*range(24), *range(6), 22.5, 0.5]


def test_caller_function_shadows_sphere():
    table = read_formula_table("sphere(lon, lat)", context={"sphere": np.hypot})
    np.testing.assert_allclose(table.values[:, 0], np.hypot(DATA.lon, DATA.lat))


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("cyclic(hour)", r"cyclic\(x, period\)"),
        ("cyclic(hour, 0)", "positive number"),
        *((f"cyclic(day, '{p}')", "is ambiguous.*'1min'") for p in ("1m", "3M", "1MS", "P1M")),
        ("periodic(day, '1m')", "is ambiguous"),
        ("cyclic(hour, None)", "positive number"),
        ("cyclic(hour, lon)", "must be a constant"),
        ("cyclic(g, 2)", "is a factor"),
        ("cyclic(hour, 24) + linear(hour)", r"write I\(hour\)"),
        ("cyclic(hour, 24) + cyclic(hour, 168)", r"write I\(hour\)"),
        ("linear(cyclic(hour, 24))", r"alone or inside gp\(\)"),
        ("log(cyclic(hour, 24))", r"alone or inside gp\(\)"),
        ("sphere(lon, lat, hour)", r"sphere\(lon, lat\)"),
        ("sphere(lat, lon)", "'lon' holds -170 in row 1, beyond ±90.*longitude first"),
        ("sphere(I(1000 * lon), lat)", "beyond ±360"),
        ("sphere(lon, g)", "degrees as numbers"),
        ("sphere(lon, lat) + lat", r"write I\(lat\)"),
    ],
)
def test_invalid_wrapped_input_raises_with_hint(right, message):
    with pytest.raises(ValueError, match=message):
        read_formula_table(right)


def test_density_rejects_cyclic_input():
    with pytest.raises(ValueError, match="density takes no cyclic"):
        read_table(DATA, formula="~ cyclic(hour, 24)", response="none")


def test_encode_rejects_latitude_out_of_range():
    schema = read_formula_table("sphere(lon, lat)").schema
    with pytest.raises(ValueError, match="'lat' holds 91"):
        schema.encode_rows({"lon": 0, "lat": 91})
