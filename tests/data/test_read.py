"""Arrays and frames of every column type, at training and at prediction."""

import datetime
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dateutil import tz
from scipy import sparse

from gpwidget.data.columns import get_zone_name
from gpwidget.data.messages import DataWarning
from gpwidget.data.read import read_table
from gpwidget.storage import records

Y = np.arange(4.0)
COLUMNS = {
    "number": [1.5, 2.0, 3.0, 4.0],
    "count": [1, 2, 3, 4],
    "money": [Decimal("0.5"), Decimal("1.0"), Decimal("1.5"), Decimal("2.0")],
    "flag": [True, False, True, None],
    "text": ["b", "a ", None, "a"],
    "day": [datetime.date(1970, 1, day) for day in (2, 3, 4, 5)],
    "moment": [datetime.datetime(1970, 1, 1, hour) for hour in (0, 6, 12, 18)],
    "iso": ["1970-01-02", "1970-01-03", "1970-01-04T12:00", "1970-01-05"],
    "span": [datetime.timedelta(hours=hours) for hours in (12, 24, 36, 48)],
    "clock": [datetime.time(hour) for hour in (0, 6, 12, 18)],
}
EXPECTED = [
    [1.5, 1, 0.5, 1, 1, 1, 0.00, 1.0, 0.5, 0.00],
    [2.0, 2, 1.0, 0, 0, 2, 0.25, 2.0, 1.0, 0.25],
    [3.0, 3, 1.5, 1, 2, 3, 0.50, 3.5, 1.5, 0.50],
    [4.0, 4, 2.0, 2, 0, 4, 0.75, 4.0, 2.0, 0.75],
]


@pytest.mark.parametrize(
    "make", [pd.DataFrame, lambda c: pd.DataFrame(c).convert_dtypes(), pl.DataFrame, pl.LazyFrame]
)
def test_column_types_read_identically_in_every_library(make):
    table = read_table(make(COLUMNS), Y)
    np.testing.assert_array_equal(table.values, EXPECTED)
    assert table.schema.levels == {3: ("False", "True", "(missing)"), 4: ("a", "b", "(missing)")}
    assert list(table.schema.datetimes) == [5, 6, 7]
    for other in (pd.DataFrame, pl.DataFrame):
        np.testing.assert_array_equal(
            table.schema.encode_rows(other(COLUMNS)[2:3]).values, EXPECTED[2:3]
        )


def test_ordered_levels_keep_their_ranks():
    order, sizes = ["S", "M", "L", "XL"], ["XL", "S", "M", "S"]
    for frame in (
        pd.DataFrame({"size": pd.Categorical(sizes, order, ordered=True)}),
        pl.DataFrame({"size": pl.Series(sizes, dtype=pl.Enum(order))}),
    ):
        table = read_table(frame, Y)
        assert table.schema.ordered == (0,)
        assert table.values[:, 0].tolist() == [3, 0, 1, 0]
        assert table.schema.encode_rows({"size": "L"}).values == 2
        with pytest.raises(ValueError, match="no rank for 'XXL'"):
            table.schema.encode_rows({"size": "XXL"})


def test_same_instant_encodes_identically_in_any_time_zone():
    timestamps = pd.date_range("2024-03-30", periods=4, tz="Europe/Paris")
    table = read_table(pd.DataFrame({"t": timestamps}), Y)
    in_polars = pl.Series(timestamps.tz_convert(None).to_numpy()).dt.replace_time_zone("UTC")
    for new in ({"t": timestamps.tz_convert("Asia/Tokyo")}, pl.DataFrame({"t": in_polars})):
        np.testing.assert_array_equal(table.schema.encode_rows(new).values, table.values)
    assert (table.schema.decode_input(0, table.values[:, 0]) == timestamps).all()
    with pytest.raises(ValueError, match="time zone"):
        table.schema.encode_rows({"t": timestamps.tz_localize(None)})


class NamedZone(datetime.tzinfo):
    """A stub of a pytz zone, as used by pandas 2, with its `zone` attribute."""

    zone = "Europe/Paris"

    def utcoffset(self, moment):
        return None


def test_zones_of_every_library_keep_their_name():
    assert get_zone_name(NamedZone()) == "Europe/Paris"
    assert get_zone_name(tz.gettz("Europe/Paris")) == "Europe/Paris"
    for zone in ("Europe/Paris", "UTC", "UTC+05:30"):
        timestamps = pd.date_range("2024-03-30", periods=4, tz=zone)
        table = read_table(pd.DataFrame({"t": timestamps}), Y)
        assert table.schema.datetimes == {0: zone}
        assert list(map(str, table.schema.decode_input(0, table.values[:, 0]))) == list(
            map(str, timestamps)
        )


def test_mixed_time_zones_are_read_as_instants():
    timestamps = pd.date_range("1970-01-01", periods=4, tz="UTC")
    mixed = [timestamps[0].tz_convert("Asia/Tokyo"), *timestamps[1:]]
    for column in (mixed, list(map(str, mixed)), timestamps.strftime("%Y-%m-%d %H:%M:%S UTC")):
        np.testing.assert_array_equal(read_table({"t": column}, Y).values[:, 0], Y)
    with pytest.raises(ValueError, match="mixes times that have a time zone"):
        read_table({"t": [timestamps[0].tz_localize(None), *timestamps[1:]]}, Y)


def test_arrow_columns_keep_their_order_and_zone():
    timestamps = pd.date_range("1970-01-01 01:00", periods=4, tz="Europe/Paris")
    size = pa.DictionaryArray.from_arrays([2, 0, 1, 0], ["S", "M", "L"], ordered=True)
    arrow = pa.table({"size": size, "t": timestamps})
    for frame in (arrow, arrow.to_pandas(types_mapper=pd.ArrowDtype)):
        table = read_table(frame, Y)
        assert (table.schema.ordered, table.schema.datetimes) == ((0,), {1: "Europe/Paris"})
        np.testing.assert_array_equal(table.values, np.c_[[2, 0, 1, 0], Y])
        np.testing.assert_array_equal(table.schema.encode_rows(frame).values, table.values)


def test_128_bit_integers_are_numbers():
    frame = pl.DataFrame({"y": Y, "a": Y, "wide": pl.Series([1, 2, 3, 2**100], dtype=pl.Int128)})
    assert read_table(frame, formula="y ~ a").schema.names == ("a",)
    assert read_table(frame, formula="y ~ wide").values[:, 0].tolist() == [1, 2, 3, 2.0**100]


def test_table_does_not_share_memory_with_input():
    X, y = np.ones((4, 2)), Y.copy()
    frame = pd.DataFrame(X, copy=False)
    tables = read_table(X, y, noise_sd=y), read_table(frame, pd.Series(y, copy=False))
    X[:], y[:] = 7, 7
    for table in tables:
        assert (table.values == 1).all()
        np.testing.assert_array_equal(table.y, Y)


def test_lists_may_mix_text_and_numbers():
    table = read_table([["a", 1.5], ["b", 2], ["a", 3], ["b", 4]], Y)
    assert table.schema.encode_rows([["b", 9]]).values.tolist() == [[1, 9]]


@pytest.mark.parametrize(
    ("X", "y", "error", "message"),
    [
        (np.ones((3, 1)), Y, ValueError, "X has 3 rows and y has 4"),
        (Y, Y, ValueError, "Reshape your data"),
        (np.ones((4, 1)), None, ValueError, "requires y"),
        (np.ones((4, 1)), np.ones((4, 2)), ValueError, "1d array"),
        (np.ones((4, 1)) * 1j, Y, ValueError, "Complex data"),
        (sparse.eye(4).todok(), Y, TypeError, "[Ss]parse"),
        ({"a": Y, "b": [1, np.nan, 2, 3]}, Y, ValueError, "NaN.*'b'.*row 2"),
        (np.ma.masked_equal(Y, 1)[:, None], Y, ValueError, "NaN.*'x0'"),
        ({"a": Y, "b": [1, 2, np.inf, 3]}, Y, ValueError, "'b' contains infinity.*row 3"),
        ({"a": Y}, pd.Series([1, 2, np.nan, 3], name="mass"), ValueError, "NaN.*'mass'"),
        ({"a": Y}, list("abab"), ValueError, "binomial"),
        ({"a": [[1], [2], [3], [4]]}, Y, TypeError, "'a' holds a list"),
        ({"key": list("abcdef")}, np.arange(6), ValueError, "'key' looks like row ids"),
        (pd.DataFrame(np.ones((4, 2)), columns=["a", "a "]), Y, ValueError, "named 'a'"),
        (np.ones((1, 100_001)), [1], ValueError, "limit is 100,000"),
        ({"g": [f"g{i // 3}" for i in range(3003)]}, np.ones(3003), ValueError, "limit is 1,000"),
    ],
)
def test_invalid_input_raises_with_cause(X, y, error, message):
    with pytest.raises(error, match=message):
        read_table(X, y)


@pytest.mark.parametrize(
    ("noise_sd", "message"), [([1, 2], "noise_sd has 2"), (-1, "negative"), ("a", "numbers")]
)
def test_invalid_noise_sd_is_rejected(noise_sd, message):
    with pytest.raises(ValueError, match=message):
        read_table(Y[:, None], Y, noise_sd=noise_sd)


def test_new_rows_must_have_the_fitted_columns():
    schema = read_table(pd.DataFrame({"a": Y, "b": Y}), Y).schema
    assert schema.encode_rows([[1, 2]]).values.tolist() == [[1, 2]]
    for new, message in [
        (np.ones((1, 3)), "3 features, but gpwidget is expecting 2"),
        ({"b": 1, "a": 2}, "same order"),
        ({"a": 1, "c": 2}, "yet now missing:\n- b"),
        ({"a": 1, "b": "?"}, "'b' holds text.*'\\?'"),
        (np.array([[1, np.nan]]), "NaN.*'b'"),
    ]:
        with pytest.raises(ValueError, match=message):
            schema.encode_rows(new)


def test_integer_levels_match_float_values():
    schema = read_table({"gears": pd.Categorical([3, 10, 3, 4])}, Y).schema
    assert schema.encode_rows({"gears": [10.0, 3.0]}).values[:, 0].tolist() == [2, 0]


def test_response_kinds_are_encoded_and_validated():
    table = read_table(Y[:, None], ["yes", "no", "no", "yes"], response="binary")
    assert table.schema.target.classes == ("no", "yes")
    assert table.y.tolist() == [1, 0, 0, 1]
    assert len(read_table(Y[:, None], Y, response="binary").schema.target.classes) > 2
    with pytest.raises(ValueError, match="negative"):
        read_table(Y[:, None], Y - 1, response="count")
    assert read_table({"a": Y, "b": Y}, formula="~ b", response="none").schema.names == ("b",)


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(list("wxyz"), name="who"),
        pd.date_range("2020", periods=4, tz="Asia/Tokyo"),
        pd.MultiIndex.from_product([["a", "b"], [1, 2]], names=["site", "run"]),
        pd.period_range("2019Q1", periods=4, freq="Q-MAR", name="quarter"),
        pd.Index(COLUMNS["day"], name=0),
        pd.interval_range(0, 4, closed="left"),
        pd.interval_range(pd.Timestamp("2020", tz="Asia/Tokyo"), periods=4),
        pd.CategoricalIndex(pd.cut(Y, 4)),
        pd.Index([1, "1", (2, "b"), Decimal(3)]),
        pd.MultiIndex.from_product([pd.period_range("2019", periods=2, freq="M"), [True, False]]),
    ],
)
def test_row_labels_round_trip(index):
    table = read_table(pd.DataFrame({"a": Y}, index=index), Y)
    pd.testing.assert_index_equal(table.index, index)
    saved = pickle.dumps(records.encode_records(table))
    assert b"pandas" not in saved
    decoded = records.decode_records(pickle.loads(saved)).index
    assert (decoded.tolist(), decoded.names) == (index.tolist(), index.names)
    assert pd.DataFrame(index=index).join(pd.Series(Y, decoded, name="y")).y.tolist() == Y.tolist()


def test_row_labels_of_custom_class_are_saved_as_text():
    class Label:
        def __str__(self):
            return "custom"

    frame = pd.DataFrame({"a": Y}, index=[Label() for _ in Y])
    table = read_table(frame, Y)
    assert table.index.equals(frame.index)
    decoded = records.decode_records(pickle.loads(pickle.dumps(records.encode_records(table))))
    assert decoded.index.tolist() == ["custom"] * 4


def test_appended_rows_add_levels_and_warn_about_duplicates():
    old = pd.DataFrame({"g": list("bcbc"), "x": Y, "y": Y})
    table = read_table(old, formula="y ~ .")
    appended = table.append_rows({"g": ["a", "c"], "x": [5, 6], "y": [7, 8]})
    assert appended.schema.levels == {0: ("b", "c", "a")}
    assert appended.values[4:].tolist() == [[2, 5], [1, 6]]
    assert appended.y[4:].tolist() == [7, 8]
    assert appended.index.tolist() == list(range(6))
    with pytest.warns(DataWarning, match="2 of the 2 new rows are already"):
        table.append_rows(old[:2])
    with pytest.raises(ValueError, match="noise_sd"):
        table.append_rows(old, noise_sd=1)


@pytest.mark.parametrize("make_column", [pa.array, lambda values: pa.chunked_array([values])])
def test_pyarrow_column_is_accepted_as_y(make_column):
    np.testing.assert_array_equal(read_table(Y[:, None], make_column(Y)).y, Y)
    table = read_table(Y[:, None], make_column(list("abba")), response="binary")
    assert table.y.tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize(
    "column",
    [
        pl.Series(["L", "S", "M", "S"], dtype=pl.Enum(["S", "M", "L"])),
        pa.DictionaryArray.from_arrays([2, 0, 1, 0], ["S", "M", "L"], ordered=True),
    ],
)
def test_ordered_column_in_dict_keeps_level_order(column):
    table = read_table({"size": column, "x": pd.Series(Y, index=[9, 8, 7, 6])}, Y)
    assert (table.schema.ordered, table.schema.levels) == ((0,), {0: ("S", "M", "L")})
    np.testing.assert_array_equal(table.values, np.c_[[2, 0, 1, 0], Y])


@pytest.mark.parametrize(
    "convert",
    [
        str,
        "{} 01:00 +01:00".format,
        datetime.date.fromisoformat,
        lambda text: datetime.datetime.fromisoformat(f"{text} 00:00Z"),
    ],
)
def test_dates_outside_nanosecond_range_are_read(convert):
    dates = ["1500-01-01", "1970-01-01", "2024-02-29", "9999-12-31"]
    table = read_table({"t": list(map(convert, dates))}, Y)
    np.testing.assert_array_equal(table.values[:, 0], np.array(dates, "M8[D]").astype(float))
    assert table.schema.decode_input(0, table.values[:, 0]).year.tolist() == [
        1500,
        1970,
        2024,
        9999,
    ]


def test_full_width_digits_are_numbers():
    table = read_table({"x": ["１２", "－３．５", "4", "０"]}, Y)
    assert table.values[:, 0].tolist() == [12, -3.5, 4, 0]
