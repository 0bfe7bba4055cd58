"""Raw rows as CSV and tables as Markdown, saved incrementally so that a stopped run keeps them."""

import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.harness.environment import describe_machine

SAVE_INTERVAL_SECONDS = 1.0


class Report:
    """The output of one suite: NAME.csv, NAME.md and any figures, in `output_directory`."""

    def __init__(self, output_directory: Path, name: str) -> None:
        output_directory.mkdir(parents=True, exist_ok=True)
        self.output_directory = output_directory
        self.csv_path = output_directory / f"{name}.csv"
        self._rows: list[dict[str, Any]] = []
        self._last_save_time = 0.0
        self._blocks = [describe_machine()]

    @property
    def rows(self) -> pd.DataFrame:
        return pd.DataFrame(self._rows)

    def record_row(self, **row: Any) -> None:
        """Store one measurement, and print it to stderr as progress."""
        self._rows.append(row)
        if time.monotonic() - self._last_save_time > SAVE_INTERVAL_SECONDS:
            self.save_rows()
        print(*(f"{key}={format_cell(value)}" for key, value in row.items()), file=sys.stderr)

    def restore_rows(self, rows: pd.DataFrame) -> None:
        """Add the rows of an earlier run without printing them."""
        self._rows += rows.to_dict("records")

    def drop_rows(self, **labels: Any) -> None:
        """Remove the rows that match all `labels`."""
        self._rows = [row for row in self._rows if not labels.items() <= row.items()]

    def add_table(self, title: str, frame: pd.DataFrame) -> None:
        """Print `frame`, with its index as the first columns, and append it to NAME.md."""
        block = f"### {title}\n\n{format_markdown(frame.reset_index())}"
        self._blocks.append(block)
        self.csv_path.with_suffix(".md").write_text("\n\n".join(self._blocks) + "\n", "utf-8")
        self.save_rows()
        print(f"\n{block}")

    def save_rows(self) -> None:
        self.rows.to_csv(self.csv_path, index=False)
        self._last_save_time = time.monotonic()


def format_markdown(frame: pd.DataFrame) -> str:
    header = [str(name) for name in frame.columns]
    body = [[format_cell(value) for value in row] for row in frame.itertuples(index=False)]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *body])


def format_cell(value: Any) -> str:
    """Format a float to three significant digits, and a missing value as an empty string."""
    if pd.isna(value):
        return ""
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:.3g}"
    return str(value)


def format_ratio(value: float) -> str:
    return "" if np.isnan(value) else f"{value:.3f}"


def compute_geometric_mean(ratios: pd.Series) -> float:
    """Return the geometric mean of the entries of `ratios` that are not NaN."""
    return float(np.exp(np.log(ratios).mean()))
