"""Formulas evaluate as in R. The expected values in the parameter tables were computed by R 4."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from gpwidget.data.formulas.expressions import compile_expression, parse_python
from gpwidget.data.formulas.term_checks import check_row_independence
from gpwidget.data.frames import as_frame
from gpwidget.data.read import read_table
from gpwidget.storage import records

NA = np.nan
COLUMNS = {
    "a": [1.5, -2.0, 0.0, 3.25, 0.5, 2.0],
    "m": [None, 1.0, 2.5, None, -3.0, 0.0],
    "k": [3, None, 0, -2, 4 * 10**12, 1],
    "t": [True, False, True, False, True, True],
    "u": [None, True, False, None, True, False],
    "h": ["u", "v", None, "v", "u", "u"],
}
FRAMES = [pd.DataFrame(COLUMNS), pd.DataFrame(COLUMNS).convert_dtypes(), pl.DataFrame(COLUMNS)]
NUMBERS = pd.DataFrame(np.random.default_rng(0).random((6, 4)), columns=["y", "a", "b", "c"])


def compile_source(source, frame):
    return compile_expression(parse_python(source, frame.columns), frame, {}, {})


def assert_evaluates_to(source, expected):
    for frame in map(as_frame, FRAMES):
        expression = compile_source(source, frame)
        result = expression.evaluate_rows(frame, {})
        np.testing.assert_allclose(result.to_numpy(float, na_value=NA), expected, rtol=1e-11)
        check_row_independence(expression, frame, result, {})


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("pmax(a, m, k)", [NA, NA, 2.5, NA, 4e12, 2]),
        ("pmin(a, m, k)", [NA, NA, 0, NA, -3, 0]),
        ("pmax(t, u, 0.5)", [NA, 1, 1, NA, 1, 1]),
        ('ifelse(h == "u", m, 0)', [NA, 0, NA, 0, -3, 0]),
        ("ifelse(u, a, m)", [NA, -2, 2.5, NA, 0.5, 0]),
        ("ifelse(m, 1, 2)", [NA, 1, 1, NA, 1, 2]),
        ("ifelse(is.na(m), 0, m)", [0, 1, 2.5, 0, -3, 0]),
        ("ifelse(a > 1, t, u)", [1, 1, 0, 0, 1, 1]),
        ("ifelse(t, u, a)", [NA, -2, 0, 3.25, 1, 0]),
        ("ifelse(t, 1, ifelse(m > 0, 2, 3))", [1, 2, 1, NA, 1, 1]),
        ("t + u", [NA, 1, 1, NA, 2, 1]),
        ("t + t", [2, 0, 2, 0, 2, 2]),
        ("t - u", [NA, -1, 1, NA, 0, 1]),
        ("t * u", [NA, 0, 0, NA, 1, 0]),
        ("-t", [-1, 0, -1, 0, -1, -1]),
        ("(a > 0) + (m > 0)", [NA, 1, 1, NA, 1, 1]),
        ("exp(t)", [2.71828182846, 1, 2.71828182846, 1, 2.71828182846, 2.71828182846]),
        ("scale(u)", [NA, 0.866025403784, -0.866025403784, NA, 0.866025403784, -0.866025403784]),
        ("k * k", [9, NA, 0, 4, 1.6e25, 1]),
        ("t & u", [NA, 0, 0, 0, 1, 0]),
        ("t | u", [1, 1, 1, NA, 1, 1]),
        ("!u", [NA, 0, 1, NA, 0, 1]),
        ("t & a > 1", [1, 0, 0, 0, 0, 1]),
        ("m > 1 | a > 1", [1, 0, 1, 1, 0, 1]),
        ("!a > 1 & t", [0, 0, 1, 0, 1, 0]),
        ('h != "u"', [0, 1, NA, 1, 0, 0]),
        ("u == TRUE", [NA, 1, 0, NA, 1, 0]),
        ("m^0", [1, 1, 1, 1, 1, 1]),
    ],
)
def test_expression_matches_r(source, expected):
    assert_evaluates_to(source, expected)


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        ("a*b - a", ["a", "b"]),
        ("a*b - a - b", ["a", "b"]),
        ("a:b + c - a", ["a", "b", "c"]),
        ("(a + b)^2 - a", ["a", "b"]),
        ("(a + b - a):c", ["b", "c"]),
        ("a + c - (b - c)", ["a", "c"]),
        ("a*a + b - a", ["b"]),
        ("(. - a)^2", ["b", "c"]),
        ("a + b - a + a", ["a", "b"]),
        ("a + b - (a - a)", ["a", "b"]),
    ],
)
def test_term_algebra_matches_r(right, expected):
    assert sorted(read_table(NUMBERS, formula=f"y ~ {right}").schema.names) == expected


def test_product_rejects_empty_operand():
    with pytest.raises(ValueError, match="contains no inputs"):
        read_table(NUMBERS, formula="y ~ c + (a - a):b")


def test_repeated_offset_counts_once():
    table = read_table(NUMBERS, formula="y ~ a + offset(b) + offset(c) + offset( b )")
    np.testing.assert_array_equal(table.offset, NUMBERS.b + NUMBERS.c)


def test_numpy_where_matches_ifelse():
    assert_evaluates_to("np.where(u, a, m)", [NA, -2, 2.5, NA, 0.5, 0])


def test_python_comparison_propagates_missing_values():
    assert_evaluates_to("(m > 0).astype(float)", [NA, 1, 1, NA, 0, 0])
    assert_evaluates_to("m.apply(lambda v: 1.0 if v > 0 and v < 2 else 0.0)", [NA, 1, 0, NA, 0, 0])


def test_ifelse_keeps_row_whose_unused_branch_is_missing():
    for data in (pd.DataFrame, pl.DataFrame):
        columns = {"y": [1.0, 2.0, 3.0], "h": ["u", "v", "u"], "m": [5.0, None, 7.0]}
        table = read_table(data(columns), formula='y ~ ifelse(h == "u", m, 0)')
        assert table.values[:, 0].tolist() == [5, 0, 7]
        assert table.schema.encode_rows({"h": "v", "m": None}).values.tolist() == [[0]]


def test_ifelse_with_text_branches_is_a_factor():
    table = read_table(COLUMNS, formula='a ~ ifelse(m > 0, "high", "low")')
    assert table.schema.levels == {0: ("high", "low", "(missing)")}
    assert table.values[:, 0].tolist() == [2, 0, 0, 2, 1, 1]


@pytest.mark.parametrize(
    ("source", "expected"),
    [("t + (a > 1)", [1, 0, 1, 1, 1, 1]), ("ifelse(m, 1, 2)", [1, 1, 1, 1, 1, 2])],
)
def test_expression_saved_without_r_semantics_keeps_its_values(source, expected):
    record = records.encode_records(compile_source(source, FRAMES[0]))
    del record["r_semantics"]
    assert records.decode_records(record).evaluate_rows(FRAMES[0], {}).tolist() == expected
