"""A summary's text and HTML forms. User-supplied text is escaped in both."""

import html
import math
import textwrap
import unicodedata
from dataclasses import dataclass

import numpy as np

from gpwidget._types import Floats

WIDTH = 100
_NAME_WIDTH = 28
_LEFT = "text-align:left"

Facts = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Listing:
    """A table of text whose first row is its header and whose first column holds names."""

    rows: tuple[tuple[str, ...], ...]
    caption: str = ""

    def render_text(self) -> str:
        rows = [(truncate_text(row[0], _NAME_WIDTH), *row[1:]) for row in self.rows]
        widths = [max(map(_measure_width, column)) for column in zip(*rows, strict=True)]
        lines = []
        for name, *cells in rows:
            padded = [cell.rjust(width) for cell, width in zip(cells, widths[1:], strict=True)]
            lines.append(
                "  ".join([name + " " * (widths[0] - _measure_width(name)), *padded]).rstrip()
            )
        return "\n".join([*lines, *textwrap.wrap(self.caption, WIDTH)])

    def render_html(self) -> str:
        header, *body = (
            "<tr>"
            + _render_element(tag, truncate_text(row[0], 2 * _NAME_WIDTH), _LEFT)
            + "".join(_render_element(tag, cell, "text-align:right") for cell in row[1:])
            + "</tr>"
            for tag, row in zip(["th"] + ["td"] * len(self.rows), self.rows, strict=False)
        )
        caption = (
            _render_element("p", self.caption, "font-size:90%;opacity:.75") if self.caption else ""
        )
        return _render_table(f"<thead>{header}</thead><tbody>{''.join(body)}</tbody>") + caption


@dataclass(frozen=True, repr=False)
class Summary:
    """The summary of a fit, which prints as text and displays as HTML in a notebook."""

    title: str
    setup: Facts
    listings: tuple[Listing, ...]
    results: Facts
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        indent = 2 + max(len(label) for label, _ in self.setup + self.results)

        def format_facts(facts: Facts) -> str:
            return "\n".join(_wrap_text(f"{label}:".ljust(indent), text) for label, text in facts)

        blocks = [
            f"{self.title}\n{format_facts(self.setup)}",
            *(listing.render_text() for listing in self.listings),
            format_facts(self.results),
            "\n".join(_wrap_text("* ", note) for note in self.notes),
        ]
        return "\n\n".join(filter(None, blocks))

    def _repr_html_(self) -> str:
        def render_facts(facts: Facts) -> str:
            cells = (
                _render_element("th", key, _LEFT) + _render_element("td", text, _LEFT)
                for key, text in facts
            )
            return _render_table("".join(f"<tr>{row}</tr>" for row in cells))

        notes = "".join(_render_element("li", note, _LEFT) for note in self.notes)
        # The classes keep MathJax from reading a name such as "$ spent" as a formula.
        return (
            '<div class="tex2jax_ignore mathjax_ignore" style="max-width:60em">'
            + _render_element("p", self.title, "font-weight:bold")
            + render_facts(self.setup)
            + "".join(listing.render_html() for listing in self.listings)
            + render_facts(self.results)
            + (f"<ul>{notes}</ul>" if notes else "")
            + "</div>"
        )


@dataclass(frozen=True, repr=False)
class Summaries:
    """The summaries of several responses, in sequence."""

    parts: tuple[Summary, ...]

    def __repr__(self) -> str:
        return "\n\n\n".join(map(repr, self.parts))

    def _repr_html_(self) -> str:
        return "<hr>".join(part._repr_html_() for part in self.parts)


def format_number(value: float) -> str:
    """Format `value` to three significant digits, without an exponent from 1e-4 up to 1e7."""
    if math.isnan(value):
        return "–"
    if 99.95 <= abs(value) < 1e7:
        return f"{float(f'{value:.3g}'):,.0f}"
    return f"{value:#.3g}" if value else "0"


def format_percent(fraction: float, digits: int = 0) -> str:
    """Format `fraction` as a percentage, with at least one decimal below 10%."""
    digits = digits or int(fraction < 0.0995)
    resolution = 0.1 ** (2 + digits)
    return f"<{resolution:.{digits}%}" if fraction < resolution / 2 else f"{fraction:.{digits}%}"


def format_estimate(draws: Floats) -> tuple[str, str]:
    """Return the formatted median of `draws`, and their 95% interval or "" if it has no width."""
    median, lower, upper = np.quantile(draws, (0.5, 0.025, 0.975))
    return format_number(
        median
    ), f"({format_number(lower)}, {format_number(upper)})" if lower < upper else ""


def truncate_text(text: str, width: int) -> str:
    """Return `text` as one printable line of at most `width` characters."""
    line = "".join(char if char.isprintable() else " " for char in text[: width + 1])
    return line if len(line) <= width else line[: width - 1] + "…"


def _wrap_text(prefix: str, text: str) -> str:
    line = truncate_text(text, 6 * WIDTH)
    return textwrap.fill(line, WIDTH, initial_indent=prefix, subsequent_indent=" " * len(prefix))


def _measure_width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in text)


def _render_element(tag: str, text: str, style: str) -> str:
    return f'<{tag} style="{style}">{html.escape(truncate_text(text, 6 * WIDTH))}</{tag}>'


def _render_table(content: str) -> str:
    return f'<table style="margin:.5em 0;table-layout:auto">{content}</table>'
