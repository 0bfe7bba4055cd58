"""Data for the dashboard's tests."""

import base64

import numpy as np
import pandas as pd

MARKUP = "<img src=x onerror=window.attacked=1>"


def make_garden(rows: int, seed: int = 0) -> pd.DataFrame:
    """Return a table in which growth depends on water, light and soil, but not on lot."""
    generator = np.random.default_rng(seed)
    water, light, lot = generator.random((3, rows))
    soil = np.arange(rows) % 3
    growth = 3 * np.sin(6 * water) + 4 * light + 0.8 * soil + generator.normal(0, 0.2, rows)
    columns = {
        "lot": 100 * lot,
        "light": 12 * light,
        "water": 50 * water,
        "soil": np.array(["clay", "loam", "sand"])[soil],
        "growth": growth,
    }
    return pd.DataFrame(columns, index=[f"plant {row}" for row in range(rows)])


def with_markup(data: pd.DataFrame) -> pd.DataFrame:
    """Return `data` with HTML and TeX in its names, levels and row labels."""
    data = data.replace({"soil": {"clay": "</script><b>clay", "loam": r"$\bad{$"}})
    names = {"water": MARKUP, "light": "$a$ <!-- $b$", "growth": "</title><i>growth"}
    return data.rename(columns=names, index=lambda label: f"<u>{label}")


def unpack_array(packed: dict) -> np.ndarray:
    """Decode an array as the front end does."""
    singles = np.frombuffer(base64.b64decode(packed["float32"]), "<f4")
    return packed["offset"] + packed["unit"] * singles.astype(float)


def make_shop(rows: int) -> pd.DataFrame:
    """Return a table with a relevant input of each type, and a response for each family."""
    generator = np.random.default_rng(0)
    price, staff, day, hour, wait, clock = units = generator.random((6, rows))
    # The hours span the start of daylight saving time.
    first_hour = pd.Timestamp("2021-03-12", tz="America/New_York")
    table = pd.DataFrame(
        {
            "price": 7 * price,
            "staff": (9 * staff).astype(int),
            "town": np.array(["Ayr", "Bath", "Cork"])[np.arange(rows) % 3],
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta((900 * day).round(), "D"),
            "hour": first_hour + pd.to_timedelta((90 * hour).round(), "h"),
            "wait": pd.to_timedelta((200 * wait).round(), "min"),
            "clock": pd.to_datetime((1400 * clock).round(), unit="m").time,
        }
    )
    f = np.sin(4 * units).sum(axis=0) + np.arange(rows) % 3 - 3
    sales = 10 * f + generator.normal(size=rows)
    return table.assign(sales=sales, visits=generator.poisson(np.exp(f / 2 + 1)), busy=sales > 5)


def make_pacific_sites(rows: int) -> pd.DataFrame:
    """Return sites on both sides of the date line; depth is the most relevant input."""
    generator = np.random.default_rng(0)
    east, lat, depth = generator.uniform([170, -30, 0], [190, -10, 1], (rows, 3)).T
    y = 5 * depth + np.sin(east / 5) + lat / 20 + generator.normal(0, 0.1, rows)
    return pd.DataFrame({"depth": depth, "lat": lat, "lon": (east + 180) % 360 - 180, "y": y})
