"""CSV variants produce either the clean table or an error that names the cause."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest

from gpwidget.data.messages import DataWarning
from gpwidget.data.read import read_table

RNG = np.random.default_rng(0)
CLEAN = pd.DataFrame(
    {
        "site": RNG.choice(["Île", "north"], 40),
        "depth": RNG.uniform(1, 9, 40).round(2),
        "mass": RNG.uniform(1, 9, 40).round(2),
    }
)
TEXT = CLEAN.to_csv(index=False)
LIBRARIES = pytest.mark.parametrize("library", [pd, pl])


def read_csv_table(text, library=pd):
    return read_table(library.read_csv(io.StringIO(text)), formula="mass ~ .")


def make_csv_with_depths(values):
    return CLEAN.assign(depth=values).to_csv(index=False)


def make_csv_with_cell(value):
    return make_csv_with_depths([*CLEAN.depth[:2], value, *CLEAN.depth[3:]])


@LIBRARIES
@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.to_csv(index=False, sep=";"), "sep=';'"),
        (CLEAN.to_csv(index=False, sep="\t"), r"sep='\\t'"),
        (CLEAN.to_csv(index=False, sep=" "), "spaces separate"),
        (CLEAN.to_csv(index=False, decimal=","), "decimal=','"),
        ("Survey of 2020,,\n" + TEXT, "title row"),
        (CLEAN.to_csv(index=False, header=False), "header=None"),
        (TEXT + TEXT, "header is repeated"),
        (TEXT + f"Total,{CLEAN.depth.sum()},{CLEAN.mass.sum()}\n", "totals"),
        (make_csv_with_cell("?"), r"'depth'.*'\?' in row 3.*na_values"),
        (make_csv_with_depths([f"{depth} m" for depth in CLEAN.depth]), "'depth'.*Remove the unit"),
        (
            make_csv_with_depths([f"${depth}" for depth in CLEAN.depth]),
            "'depth'.*Remove the symbols",
        ),
        (make_csv_with_cell("(0.13)"), "'depth'.*minus sign in front"),
        (make_csv_with_depths(["1", "2", "3", "?"] * 10), r"'depth'.*'\?'"),
        (make_csv_with_depths(["01/02/2024", "03/02/2024"] * 20), "'depth' holds dates as text"),
        *(
            (make_csv_with_depths([date_text] * 40), f"dates as text, such as '{date_text}'")
            for date_text in ("Jan 2019", "Sept-19", "2019Q1", "Q1 2019", "2019-W05", "1/2019")
        ),
        (
            make_csv_with_depths([f"14:{10 + row}" for row in range(40)]),
            "times as text, such as '14:10'",
        ),
        (make_csv_with_depths([f"USD {depth}" for depth in CLEAN.depth]), "'USD .*Remove the unit"),
        (make_csv_with_depths(["2021-03-01 10:00:00 CST"] * 40), "ends in 'CST'"),
        (
            make_csv_with_depths(["2021-03-01 10:00Z", "2021-03-01 11:00"] * 20),
            "mixes.*'2021-03-01 11:00'",
        ),
        (make_csv_with_depths(["2024-02-30"] * 40), "not a valid date"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_misread_file_raises_with_cause(library, text, message):
    with pytest.raises(ValueError, match=message):
        read_csv_table(text, library)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.to_csv(index=False, sep=";", decimal=","), "sep=';'.*decimal=','"),
        ("Survey of 2020\n" + TEXT, "title row"),
        (TEXT.replace("\n", ",\n").replace(",\n", "\n", 1), "index_col=False"),
    ],
    ids=["semicolons and decimal commas", "title", "trailing separator"],
)
def test_columns_shifted_into_index_raise_with_cause(text, message):
    with pytest.raises(ValueError, match=message):
        read_csv_table(text)


@LIBRARIES
@pytest.mark.filterwarnings("ignore::gpwidget.data.messages.DataWarning")
@pytest.mark.parametrize(
    "text",
    [
        TEXT.replace("\nnorth", "\n north ").replace("depth", " depth "),
        TEXT.replace("Île", "I\u0302le", 3),
        TEXT.replace("\n", ",\n"),
        TEXT + ",,\n,,\n",
        CLEAN.to_csv(),
        CLEAN.reindex(columns=["notes", *CLEAN]).to_csv(index=False),
    ],
    ids=["padding", "combining accents", "blank column", "blank rows", "row numbers", "empty"],
)
def test_benign_variants_match_clean_table(library, text):
    table, clean = read_csv_table(text, library), read_csv_table(TEXT)
    assert (table.schema.names, table.schema.levels) == (clean.schema.names, clean.schema.levels)
    np.testing.assert_array_equal(table.values, clean.values)


@LIBRARIES
@pytest.mark.parametrize("blank", ["", "NA"])
@pytest.mark.parametrize("term", ["depth", "log(depth)"])
def test_padded_blank_cell_is_missing(library, blank, term):
    data = library.read_csv(io.StringIO(make_csv_with_cell(blank).replace(",", ", ")))
    with pytest.warns(DataWarning, match="1 of 40 rows"):
        table = read_table(data, formula=f"mass ~ {term}")
    clean = read_table(CLEAN.drop(2), formula=f"mass ~ {term}")
    np.testing.assert_array_equal(table.values, clean.values)


def test_typographic_minus_and_padded_booleans_are_parsed():
    text = CLEAN.assign(depth=-CLEAN.depth, wet=CLEAN.mass > 5).to_csv(index=False).lower()
    variant_text = text.replace("-", "−").replace(",", ", ")
    table, clean = read_csv_table(variant_text), read_csv_table(text)
    assert table.schema.levels == clean.schema.levels
    np.testing.assert_array_equal(table.values, clean.values)
    rows = clean.schema.encode_rows(pd.read_csv(io.StringIO(variant_text)))
    np.testing.assert_array_equal(rows.values, clean.values)


def test_blank_label_is_missing():
    data = CLEAN.assign(site=[" ", *CLEAN.site[1:]])
    with pytest.warns(DataWarning, match="1 of 40 rows"):
        table = read_table(data, formula="site ~ depth", response="binary")
    assert table.schema.target.classes == ("north", "Île")


def test_multiindex_columns_raise_with_hint():
    data = pd.concat({"survey": CLEAN}, axis=1)
    with pytest.raises(ValueError, match="MultiIndex"):
        read_table(data, formula="mass ~ depth")


@pytest.mark.parametrize("code", [-999, -99.9, -9, 99, 9999, -32768])
@pytest.mark.parametrize("formula", ["mass ~ depth", "depth ~ mass", "mass ~ scale(depth)"])
def test_sentinel_value_warns(code, formula):
    data = CLEAN.assign(depth=CLEAN.depth.mask(CLEAN.index < 3, code).astype("float32"))
    with pytest.warns(DataWarning, match=rf"{code} in 'depth' \(3 cells\).*na_values=\[{code}\]"):
        assert len(read_table(data, formula=formula).notes) == 1


def test_sentinel_within_data_range_does_not_warn():
    X = np.c_[np.arange(60, 100), np.arange(-99, -59), np.r_[np.geomspace(1, 400, 39), 999]]
    assert read_table(X, np.resize([92, 95, 99], 40)).notes == ()


def test_levels_differing_in_case_warn():
    with pytest.warns(DataWarning, match="'North', 'north'"):
        read_csv_table(TEXT.replace("north", "North", 1))


def test_response_in_inputs_and_permuted_index_warn():
    with pytest.warns(DataWarning, match="'mass' is also among the inputs"):
        read_table(CLEAN, CLEAN.mass)
    with pytest.warns(DataWarning, match="different orders"):
        read_table(CLEAN[["depth"]], CLEAN.mass.sort_values())


def test_few_text_codes_are_read_as_factor():
    assert read_csv_table(make_csv_with_depths(["08:00", "14:30"] * 20)).schema.levels[1] == (
        "08:00",
        "14:30",
    )
    assert read_csv_table(make_csv_with_depths(["1", "2", "3", "4+"] * 10)).schema.levels[1] == (
        "1",
        "2",
        "3",
        "4+",
    )


def test_row_number_input_warns():
    with pytest.warns(DataWarning, match="'Unnamed: 0' looks like a saved row number"):
        read_table(pd.read_csv(io.StringIO(CLEAN.to_csv())).iloc[:, :3], CLEAN.mass)
