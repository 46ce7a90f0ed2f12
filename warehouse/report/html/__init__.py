"""The HTML report: one file that holds its data, styles and scripts."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchhouse.warehouse.report.html.packing import PageLimits

MOST_BYTES = 15_000_000
_FOLDER = Path(__file__).parent
# The scripts share one scope, and each uses those before it.
_HELPERS = ("format", "data", "state", "dom", "tables", "axes", "plot", "charts", "difference")
_OVERVIEW = ("incidents", "checks", "heatmap", "troubles", "overview")
_SCRIPTS = (*_HELPERS, *_OVERVIEW, "series", "compare", "scaling", "ops", "app")
_SLOT = re.compile(r"\{\{(\w+)\}\}")


def render_page(contents: Callable[[PageLimits], dict[str, Any]], largest: PageLimits) -> str:
    """Return the page, calling `contents` with tighter limits until the page is small enough."""
    template = (_FOLDER / "page.html").read_text(encoding="utf-8")
    scripts = (_FOLDER / "scripts" / f"{name}.js" for name in _SCRIPTS)
    parts = {
        "styles": (_FOLDER / "page.css").read_text(encoding="utf-8"),
        "scripts": "\n".join(path.read_text(encoding="utf-8") for path in scripts),
    }
    room = MOST_BYTES - sum(len(text.encode()) for text in [template, *parts.values()])
    limits: PageLimits | None = largest
    while limits:
        parts["data"] = _as_script_text(contents(limits))
        if len(parts["data"]) <= room:
            break
        limits = limits.tightened(room / len(parts["data"]))
    # Fill all the slots in one pass, so that {{data}} in a benchmark's name is left alone.
    return _SLOT.sub(lambda slot: parts[slot[1]], template)


def _as_script_text(data: dict[str, Any]) -> str:
    """Return ASCII JSON with `<` escaped, so that no name in it can close the script element."""
    try:
        text = json.dumps(data, separators=(",", ":"), allow_nan=False)
    except ValueError:  # JSON has no NaN or infinity, so a round trip makes them null.
        return _as_script_text(json.loads(json.dumps(data), parse_constant=lambda _: None))
    return text.replace("<", "\\u003c").replace(">", "\\u003e")
