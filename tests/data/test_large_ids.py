"""Integer ids above 2^53, which float64 cannot distinguish, stay distinct."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from gpwidget.data.messages import DataWarning
from gpwidget.data.read import read_table
from gpwidget.model.terms import TERMS

BASE = 2**60
IDS = [BASE + row // 2 for row in range(8)] + [None]
COLUMNS = {"y": np.arange(9.0), "x": np.sqrt(np.arange(9.0)), "school": [1] * 4 + [2] * 5}
TABLES = {
    "pandas": pd.DataFrame({**COLUMNS, "id": pd.array(IDS, "Int64")}),
    "pandas_arrow": pd.DataFrame({**COLUMNS, "id": pd.array(IDS, "int64[pyarrow]")}),
    "polars": pl.DataFrame({**COLUMNS, "id": IDS}),
    "polars_unsigned": pl.DataFrame({**COLUMNS, "id": pl.Series(IDS, dtype=pl.UInt64)}),
    "polars_128_bit": pl.DataFrame({**COLUMNS, "id": pl.Series(IDS, dtype=pl.Int128)}),
    "polars_decimal": pl.DataFrame({**COLUMNS, "id": [id and Decimal(id) for id in IDS]}),
    "pyarrow": pa.table({**COLUMNS, "id": IDS}),
    "dict": {**COLUMNS, "id": IDS},
    "padded_text": {**COLUMNS, "id": [f" {id or ''}" for id in IDS]},
}


def read_formula_table(right, data):
    return read_table(data, formula=f"y ~ {right}", kinds=TERMS, keep_missing=True)


@pytest.mark.parametrize("source", TABLES)
@pytest.mark.parametrize("term", ["(1 | id)", "(1 | school/id)", "C(id)", "C(id % 1000)"])
def test_large_ids_stay_distinct(source, term):
    table = read_formula_table(f"x + {term}", TABLES[source])
    codes = table.given[:, -1]
    np.testing.assert_array_equal(pd.factorize(codes[:8])[0], np.arange(8) // 2)
    rows = [{"x": 1, "school": 1, "id": BASE + 1}, {"x": 1, "school": 1, "id": None}]
    assert table.schema.encode_rows(rows).values[0, -1] == codes[2]


@pytest.mark.parametrize("source", TABLES)
def test_large_integers_compare_and_subtract_exactly(source):
    right = f"I(id - {BASE}) + ifelse(id == {BASE + 1}, 1, 0) + I(id * id) + id"
    values = read_formula_table(right, TABLES[source]).given
    expected = [[row // 2, row // 2 == 1, 2.0**120, 2.0**60] for row in range(8)]
    np.testing.assert_array_equal(values, [*expected, [np.nan] * 4])


@pytest.mark.parametrize("term", ["(1 | school/id)", "C(id)"])
def test_large_float_ids_warn_of_rounding(term):
    data = pd.DataFrame({**COLUMNS, "id": [2.0**60] * 4 + [2.0**61] * 5})
    with pytest.warns(DataWarning, match=r"'id' holds floats above 2\^53.*dtype="):
        read_formula_table(f"x + {term}", data)
