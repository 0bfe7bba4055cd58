"""Static dashboards: a standalone HTML file, or an output saved in a notebook."""

import base64
import html
import zlib
from functools import cache
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any

from gpwidget.notebook.encoding import Payload, to_json
from gpwidget.notebook.snapshot import build_static_snapshot

_CHECKSUM_KEYS = ("header", "inputs", "suggested")
PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; \
script-src 'unsafe-inline'; style-src 'unsafe-inline'">
<link rel="icon" href="data:,">
<title>{title}</title>
<style>
:root {{ color-scheme: light dark; --jp-layout-color0: #fff; --jp-ui-font-color0: #14181f; }}
@media (prefers-color-scheme: dark) {{
  :root {{ --jp-layout-color0: #14161a; --jp-ui-font-color0: #f2f4f8; --gp-tint: 1.45; }}
}}
body {{ max-width: 1280px; margin: 0 auto; padding: 16px; background: var(--jp-layout-color0); }}
</style>
</head>
<body>
{body}
</body>
</html>
"""


@cache
def read_bundle() -> str:
    """Return the script that defines `gpwidget.render` and `gpwidget.renderStatic`."""
    return (files("gpwidget.notebook") / "static" / "dashboard.js").read_text("utf-8")


def to_html(model: Any, path: str | PathLike[str], data: bool = True) -> None:
    """Write the dashboard to `path` as offline HTML; `data=False` omits the training rows."""
    model._fitted  # noqa: B018 (raises if there is nothing to show)
    snapshot = build_static_snapshot(model, data)
    body = _build_static_html(snapshot, "", "<noscript>This dashboard needs JavaScript.</noscript>")
    page = PAGE.format(title=html.escape(snapshot["header"]["title"]), body=body)
    Path(path).expanduser().write_text(page, "utf-8")


def build_static_output(snapshot: Payload, css_class: str) -> dict[str, str]:
    """Return a MIME bundle that needs no kernel, with a PNG fallback for untrusted notebooks."""
    header = snapshot["header"]
    text = f"{header['title']}: {header['verdict']}. {header['message']}".strip()
    if "curves" not in snapshot:
        return {
            "text/html": _build_static_html(snapshot, css_class, html.escape(text)),
            "text/plain": text,
        }

    from gpwidget.notebook.figure import render_palette_png

    png = base64.b64encode(render_palette_png(snapshot)).decode()
    image = f'<img alt="{html.escape(text)}" src="data:image/png;base64,{png}">'
    return {
        "text/html": _build_static_html(snapshot, css_class, image),
        "image/png": png,
        "text/plain": text,
    }


def compute_checksum(snapshot: Payload) -> str:
    return f"{zlib.crc32(to_json({key: snapshot.get(key) for key in _CHECKSUM_KEYS}).encode()):x}"


def _build_static_html(snapshot: Payload, css_class: str, fallback: str) -> str:
    """Return the dashboard's HTML. `css_class` is empty except in a notebook output."""
    had_kernel = "true" if css_class else "false"
    arguments = f"document.currentScript.previousElementSibling,{to_json(snapshot)},{had_kernel}"
    attributes = f'class="gpwidget-static {css_class}" data-checksum="{compute_checksum(snapshot)}"'
    return (
        f"<div {attributes}>{fallback}</div>"
        f"<script>(()=>{{{read_bundle()}gpwidget.renderStatic({arguments})}})()</script>"
    )
