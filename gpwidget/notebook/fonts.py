"""Font selection and tick label collision handling for matplotlib figures."""

from functools import cache
from typing import Any

from matplotlib import font_manager, rcParams
from matplotlib.axes import Axes
from matplotlib.ft2font import FT2Font

_LABEL_SPACING = 4  # pixels


def find_fonts(content: Any) -> tuple[list[str], set[str]]:
    """Return font families for all strings in `content`, and the characters that none covers."""
    families, missing = list(rcParams["font.family"]), _collect_characters(content)
    for family in families:
        missing = _find_missing_characters(
            font_manager.findfont(font_manager.FontProperties(family=[family])), missing
        )
    for font in font_manager.fontManager.ttflist:
        # The Last Resort font has only placeholder glyphs.
        if not missing or font.style != "normal" or font.name.startswith("Last Resort"):
            continue
        if (remaining := _find_missing_characters(font.fname, missing)) != missing:
            families, missing = [*families, font.name], remaining
    return families, missing


def replace_characters(content: Any, characters: set[str]) -> Any:
    """Replace `characters` by a box glyph in all strings nested in `content`."""
    if isinstance(content, str):
        return content.translate(dict.fromkeys(map(ord, characters), "□"))
    if isinstance(content, dict):
        return {key: replace_characters(item, characters) for key, item in content.items()}
    if isinstance(content, list | tuple):
        return [replace_characters(item, characters) for item in content]
    return content


def thin_tick_labels(axes: Axes) -> None:
    """Hide each x tick label that would overlap the previous one."""
    (low, high), occupied = axes.get_xlim(), -float("inf")
    for position, label in zip(axes.get_xticks(), axes.get_xticklabels(), strict=False):
        if low <= position <= high:
            box = label.get_window_extent()
            label.set_visible(box.x0 >= occupied)
            occupied = box.x1 + _LABEL_SPACING if label.get_visible() else occupied


def _collect_characters(content: Any) -> set[str]:
    if isinstance(content, str):
        return {character for character in content if not character.isascii()}
    items = content.values() if isinstance(content, dict) else content
    return (
        set().union(*map(_collect_characters, items))
        if isinstance(content, dict | list | tuple)
        else set()
    )


def _find_missing_characters(path: str, characters: set[str]) -> set[str]:
    return {character for character in characters if ord(character) not in _load_code_points(path)}


@cache
def _load_code_points(path: str) -> frozenset[int]:
    return frozenset(FT2Font(path).get_charmap())
