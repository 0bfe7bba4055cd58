"""Formulas: terms, transforms, components, missing values and the caller's names."""

import math
import pickle
import threading
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from gpwidget.data.formulas.captured import Captured
from gpwidget.data.messages import DataWarning
from gpwidget.data.read import read_table
from gpwidget.data.table import Term
from gpwidget.model.terms import TERMS

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(RNG.uniform(1, 2, (30, 5)), columns=["y", "a", "b", "Solar.R", "größe (cm)"])
DATA_WITH_DATES = DATA.assign(day=pd.date_range("2020", periods=30), g=["u", "v"] * 15)


def read_formula_table(formula, data=DATA, **options):
    return read_table(data, formula=formula, kinds=TERMS, **options)


@pytest.mark.parametrize(
    ("formula", "names"),
    [
        ("y ~ .", ["a", "b", "Solar.R", "größe (cm)"]),
        ("log(y)~.-Solar.R - `größe (cm)`", ["a", "b"]),
        ("I(y / b) ~ (. - (a + Solar.R))^2", ["größe (cm)"]),
        ("I(y / b) ~ .^2 - (a + Solar.R)", ["a", "Solar.R", "größe (cm)"]),
        ("y ~ 1 + a * b + a:b", ["a", "b"]),
        ("y ~ (b + a)^2", ["b", "a"]),
        ("y ~ Q('größe (cm)') +\n Solar.R", ["größe (cm)", "Solar.R"]),
        ("`größe (cm)` ~ . - y - a - b", ["Solar.R"]),
    ],
)
def test_operators_select_columns(formula, names):
    table = read_formula_table(formula)
    assert list(table.schema.names) == names
    assert table.terms == ()
    np.testing.assert_array_equal(table.values, DATA[names])


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("log(Solar.R)", np.log(DATA["Solar.R"])),
        ("np.log(`größe (cm)`)", np.log(DATA["größe (cm)"])),
        ("I(a^2 / b)", DATA.a**2 / DATA.b),
        ("pmax(log(a, 2), 0.5)", np.maximum(np.log2(DATA.a), 0.5)),
        ("{a + b}", DATA.a + DATA.b),
        ("sqrt(Solar.R.clip(1.5))", np.sqrt(DATA["Solar.R"].clip(1.5))),
        ("scale(a)", (DATA.a - DATA.a.mean()) / DATA.a.std()),
        ("center(log(a))", np.log(DATA.a) - np.log(DATA.a).mean()),
        ("standardize(a)", (DATA.a - DATA.a.mean()) / DATA.a.std(ddof=0)),
        ("scale(a, center=1, scale=2)", (DATA.a - 1) / 2),
        ("ifelse(center(a) > 0, center(a), 0)", np.maximum(DATA.a - DATA.a.mean(), 0)),
        ("center(exp(center(a)))", (lambda e: e - e.mean())(np.exp(DATA.a - DATA.a.mean()))),
        ("a.apply(lambda v: np.log(v))", np.log(DATA.a)),
        ("a.apply(lambda a: sqrt(a))", np.sqrt(DATA.a)),
        ("I([log(a) for a in a if a > 0])", np.log(DATA.a)),
        pytest.param(f"I({' + '.join(['a'] * 240)})", 240 * DATA.a, id="long sum"),
        ("I(day.dt.day)", np.arange(1, 31)),
        ("as.factor(a > 1.5)", DATA.a > 1.5),
    ],
)
def test_transforms_encode_new_rows_identically_after_pickling(term, expected):
    table = read_formula_table(f"y ~ {term}", DATA_WITH_DATES)
    np.testing.assert_allclose(table.values[:, 0], expected)
    schema = pickle.loads(pickle.dumps(table.schema))
    np.testing.assert_allclose(schema.encode_rows(DATA_WITH_DATES[3:4]).values, table.values[3:4])


@pytest.mark.parametrize("name", ["a's", 'height (")', """it's 5" tall""", "a\\b"])
def test_column_name_may_contain_quotes(name):
    table = read_formula_table(f"y ~ center(`{name}`)", DATA.rename(columns={"a": name}))
    np.testing.assert_allclose(table.values[:, 0], DATA.a - DATA.a.mean())


def test_scale_drops_only_rows_with_missing_values():
    data = DATA.assign(a=DATA.a.mask(DATA.index == 0))
    with pytest.warns(DataWarning, match="1 of 30 rows"):
        table = read_formula_table("y ~ scale(a) + center(a)", data)
    centred = (data.a - data.a.mean())[1:]
    np.testing.assert_allclose(table.values, np.c_[centred / data.a.std(), centred])


def test_small_integers_do_not_overflow():
    data = {"y": [1.0, 2.0], "a": np.array([100, 200], dtype=np.uint8)}
    assert read_formula_table("y ~ I(a * a)", data).values[:, 0].tolist() == [10_000, 40_000]


@pytest.mark.parametrize(
    ("left", "transform"),
    [("y", ""), ("log(y)", "log"), ("np.log10(y)", "log10"), ("sqrt(y)", "sqrt"), ("1/y", "other")],
)
def test_response_transform_is_recorded(left, transform):
    assert read_formula_table(f"{left} ~ a").schema.target.transform == transform


def test_components_are_parsed_into_terms():
    year = {"year": 365.25}
    formula = "y ~ linear(day) + periodic(day, '7D') + periodic(day, period=year) + periodic(a)"
    assert read_formula_table(
        formula + " + gp(a, log(b)) + g + b", DATA_WITH_DATES, context=year
    ).terms == (
        Term("linear", (0,), None, "linear(day)"),
        Term("periodic", (0,), 7.0, "periodic(day, '7D')"),
        Term("periodic", (0,), 365.25, "periodic(day, period=year)"),
        Term("periodic", (1,), None, "periodic(a)"),
        Term("gp", (1, 2), None, "gp(a, log(b))"),
        Term("gp", (3, 4), None, "gp(g, b)"),
    )


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ solar.r", "Did you mean 'Solar.R'"),
        ("y ~ log(Solar.X)", "no column 'Solar.X'.*'Solar.R'"),
        ("y ~ . - bb", "no column 'bb'"),
        ("y = a", "one ~"),
        ("y ~", "one ~"),
        ("~ a", "no response"),
        ("y ~ 1", "no inputs"),
        ("y ~ y + a", "both sides"),
        ("y ~ a - 1", "mean=0"),
        ("y ~ 0 + a", "mean=0"),
        ("y ~ a^2", r"I\(a\*\*2\)"),
        ("y ~ a / b", r"I\(a / b\)"),
        ("y ~ 2 * a", r"I\(2 \* x\)"),
        ("y ~ a * b - a:b", r"gp\(a\) \+ gp\(b\)"),
        ("y ~ a + 1 | g", "parentheses around a group effect"),
        ("y ~ a * offset(b)", "term of its own"),
        ("cbind(y, b) ~ a", 'needs family="binomial"'),
        ("cbind(y, x=b) ~ a", "without names"),
        ("y ~ s(a)", "not needed"),
        ("y ~ poly(a, 2)", "not needed"),
        ("y ~ größe (cm)", r"`größe \(cm\)`"),
        ("y ~ a +", "Could not read"),
        ("y ~ (a", "Could not read"),
        ("y ~ wobble(a)", "not defined"),
        ("y ~ I(a - a.mean())", "depends on the other rows"),
        ("y ~ I(a.shift())", "row 1"),
        ("log(y - 1.5) ~ a", "is nan in row.*log1p"),
        ("y ~ periodic(a, -1)", "positive"),
        ("y ~ periodic(a, '7D')", "positive"),
        ("y ~ periodic(g, 2)", "is a factor"),
        ("y ~ linear(a * b)", r"linear\(I\(a \* b\)\)"),
        ("y ~ periodic(a, 1) * periodic(b, 1)", "only add up"),
        ("y ~ g:(b + linear(a))", "only add up"),
        ("y ~ (gp(a) + gp(b))^2", "only add up"),
        ("y ~ gp(periodic(a, 1) * b)", "only add up"),
        pytest.param(f"y ~ I({' + '.join(['a'] * 300)})", "limit is 250", id="deep"),
        pytest.param(f"y ~ I({'+'.join(['a'] * 20_000)})", "limit is 250", id="very deep"),
        ("y ~ linear(.)", 'mean="linear"'),
        ("y ~ gp()", r"gp\(a, b\)"),
        ("y ~ " + "+".join(f"periodic(a, {p})" for p in range(1, 14)), "limit is 12"),
        pytest.param("y ~ " + "a + " * 20_000 + "a", "limit is 50,000", id="too long"),
    ],
)
def test_invalid_formula_raises_with_hint(formula, message):
    with pytest.raises(ValueError, match=message):
        read_formula_table(formula, DATA_WITH_DATES)


def test_formula_accepts_thousands_of_terms():
    data = pd.DataFrame(np.eye(3, 3001)).add_prefix("x")
    assert read_formula_table("x0 ~ " + " + ".join(data.columns[1:]), data).values.shape == (
        3,
        3000,
    )


def test_rows_with_missing_numbers_are_dropped_and_counted():
    data = DATA.assign(a=DATA.a.mask(DATA.index < 3), y=DATA.y.mask(DATA.index == 9))
    with pytest.warns(DataWarning, match="4 of 30 rows.*'a', 'y'") as caught:
        table = read_formula_table("y ~ a + b", data)
    assert caught[0].filename == __file__
    assert table.index.tolist() == [row for row in range(3, 30) if row != 9]
    assert table.schema.encode_rows(data).complete.tolist() == [False] * 3 + [True] * 27
    with pytest.raises(ValueError, match=r"16 of 30 rows.*'a'"):
        read_formula_table("y ~ a", DATA.assign(a=DATA.a.mask(DATA.index < 16)))


def test_comparison_propagates_missing_values():
    data = DATA.assign(a=DATA.a.mask(DATA.index < 3))
    with pytest.warns(DataWarning, match="3 of 30 rows"):
        read_formula_table("y ~ ifelse(a > 1.5, 1, 0)", data)
    assert read_formula_table("y ~ I(a > 1.5)", data).schema.levels == {
        0: ("False", "True", "(missing)")
    }
    assert read_formula_table("y ~ I(a.fillna(0) > 1.5)", data).schema.levels == {
        0: ("False", "True")
    }


def test_identifier_is_excluded_from_dot_and_rejected_by_name():
    data = DATA.assign(car=[f"car {row % 25}" for row in range(30)], Id=range(30))
    with pytest.warns(DataWarning) as caught:
        table = read_formula_table("y ~ .", data)
    assert len(caught) == len(table.notes) == 2
    assert table.schema.names == tuple(DATA.columns[1:])
    assert "Id" in read_formula_table("y ~ . + Id - car", data).schema.names
    with pytest.raises(ValueError, match="'car' looks like row ids"):
        read_formula_table("y ~ car", data)


def test_encode_accepts_single_row_as_series_dict_or_records():
    table = read_formula_table("y ~ .", DATA_WITH_DATES)
    for row in (
        DATA_WITH_DATES.iloc[3],
        DATA_WITH_DATES.iloc[3].to_dict(),
        DATA_WITH_DATES[3:4].to_dict("records"),
    ):
        np.testing.assert_array_equal(table.schema.encode_rows(row).values, table.values[3:4])
    assert not table.schema.encode_rows(DATA_WITH_DATES[:1].assign(day=pd.NaT)).complete.any()


def test_noise_sd_accepts_column_name():
    table = read_formula_table("y ~ .", noise_sd="b")
    assert "b" not in table.schema.names
    np.testing.assert_array_equal(table.noise_sd, DATA.b)


def test_y_must_equal_left_side_of_formula():
    np.testing.assert_array_equal(read_formula_table("y ~ a", y=DATA.y).y, DATA.y)
    np.testing.assert_array_equal(read_formula_table("~ a", y=DATA.b).y, DATA.b)
    with pytest.raises(ValueError, match="differs"):
        read_formula_table("y ~ a", y=DATA.b)


def test_caller_variables_are_captured_at_fit_time():
    shift = np.array([2.0])

    def add_shift(x):
        return x + shift[0]

    table = read_table(DATA, formula="y ~ add_shift(a) + I(b * shift[0])")
    shift[0] = 100
    schema = pickle.loads(pickle.dumps(table.schema))
    np.testing.assert_allclose(schema.encode_rows(DATA).values, np.c_[DATA.a + 2, DATA.b * 2])


def test_unrelated_variables_do_not_shadow_columns_or_functions():
    table = read_formula_table(
        "y ~ log(a) + scale(b)", context={"a": 5, "log": math.log, "scale": 2.0}
    )
    np.testing.assert_allclose(table.values[:, 0], np.log(DATA.a))


def test_unpicklable_variable_raises_only_when_pickled():
    lock = threading.Lock()

    def apply_doubling(x):
        with lock:
            return x * 2

    table = read_table(DATA, formula="y ~ apply_doubling(a)")
    np.testing.assert_allclose(table.schema.encode_rows(DATA).values[:, 0], DATA.a * 2)
    with pytest.raises(pickle.PicklingError, match=r"'apply_doubling'.*lock"):
        pickle.dumps(table.schema)


@pytest.mark.parametrize("python", ["3.0", ""])
def test_only_pickled_bytecode_requires_same_python_version(python):
    without_code = {"arcsinh": np.arcsinh, "ns": SimpleNamespace(k=2)}
    assert replace(Captured.from_variables(without_code), python=python).variables == without_code
    for code in (lambda v: v, SimpleNamespace(f=lambda v: v), {"f": [lambda v: v]}):
        captured = Captured.from_variables({"helper": code})
        assert "helper" in captured.variables
        with pytest.raises(ValueError, match="'helper', which holds code saved by Python"):
            _ = replace(captured, python=python).variables
