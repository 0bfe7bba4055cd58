"""Parsing of group effects, and encoding of group ids."""

import numpy as np
import pandas as pd
import pytest

from gpwidget.data.read import read_table
from gpwidget.model.terms import TERMS

DATA = pd.DataFrame(np.random.default_rng(0).random((24, 3)), columns=["y", "a", "b c"]).assign(
    g=np.arange(24) // 4 + 300, site=["u", "v"] * 12
)


def read_formula_table(right, data=DATA, **options):
    return read_table(data, formula=f"y ~ {right}", kinds=TERMS, **options)


@pytest.mark.parametrize(
    ("right", "names", "intercept", "correlated"),
    [
        ("a + (1|g)", ("a", "g"), True, True),
        ("( a | g ) + a", ("a", "g"), True, True),
        ("a + (0 + log(a) | g)", ("log(a)", "a", "g"), False, True),
        ("(-1 + `b c` | factor(g))", ("b c", "factor(g)"), False, True),
        ("(a + (1 + a || g))", ("a", "g"), True, False),
        (". + (1 | g)", ("a", "b c", "site", "g"), True, True),
    ],
)
def test_group_term_syntax_variants_are_parsed(right, names, intercept, correlated):
    table = read_formula_table(right)
    assert table.schema.names == names
    assert len(table.schema.levels[table.schema.ids[0]]) == 6
    assert table.terms[0].constants == {"intercept": intercept, "correlated": correlated}
    assert not table.has_components


def test_nested_and_combined_groups_create_interaction_ids():
    schema = read_formula_table("a + (1 | site/g)").schema
    assert {schema.names[j]: len(schema.levels[j]) for j in schema.ids} == {"site": 2, "site:g": 12}
    assert read_formula_table("a + (1 | site:g)").schema.names == ("a", "site:g")
    assert (schema.encode_rows({"a": [0.5]}).values[0, 1:] >= [2, 12]).all()


@pytest.mark.parametrize("kind", [int, float, str, "category", "Int64"])
def test_group_codes_do_not_depend_on_id_dtype(kind):
    table = read_formula_table("a + (1 | g)", DATA.astype({"g": kind}))
    np.testing.assert_array_equal(table.values[:, 1], np.arange(24) // 4)
    codes = table.schema.encode_rows({"a": [0.5] * 6, "g": [301, 7, 7, 8, None, None]}).values[:, 1]
    assert codes[0] == 1
    assert codes[1] == codes[2]
    assert len({*codes[2:]} - {*range(6)}) == 4


def test_row_with_missing_id_forms_singleton_group():
    with_missing_ids = DATA.assign(g=DATA.g.mask(DATA.index < 2))
    table = read_formula_table("a + (1 | g)", with_missing_ids)
    assert len(np.unique(table.values[:, 1])) == 8
    appended = table.append_rows(pd.DataFrame({"y": 1.0, "a": [2.0, 3, 4], "g": [None, 305, 900]}))
    assert len(np.unique(appended.values[:, 1])) == len(appended.schema.levels[1]) == 10


def test_group_count_may_exceed_factor_level_limit():
    data = pd.DataFrame({"y": np.arange(4000.0), "g": [f"s{i // 2}" for i in range(4000)]})
    assert len(read_formula_table("(1 | g)", data).schema.levels[0]) == 2000


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("g + (1 | g)", "cannot be an input as well"),
        ("a * (1 | g)", "can only be added"),
        ("(0 | g)", "no effect"),
        ("(a * y | g)", "Join inputs with"),
        ("(a:site | g)", r"cannot be an interaction.*\(I\(a \* b\) \| g\)"),
        ("(1 | g + site)", "two kinds of group"),
        ("(1 | g | site)", "Could not read"),
        ("(1 | a)", "cannot be told from the noise"),
        ("(1 | I(0 * g))", "at least two groups"),
        ("(1 | gg)", "'g'"),
    ],
)
def test_invalid_group_term_raises_with_hint(right, message):
    with pytest.raises(ValueError, match=message):
        read_formula_table(right)
