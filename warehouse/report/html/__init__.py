"""The HTML report: one file that holds its data, styles and scripts."""

import json
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchhouse.warehouse.report.html.series import Limits

MOST_BYTES = 15_000_000
_FOLDER = Path(__file__).parent
# The scripts share one scope, and each uses those before it.
_HELPERS = ("format", "data", "state", "dom", "axes", "charts")
_SCRIPTS = (*_HELPERS, "overview", "series", "compare", "ops", "app")
_SLOT = re.compile(r"\{\{(\w+)\}\}")


def render_page(contents: Callable[[Limits], dict[str, Any]], largest: Limits) -> str:
    """`contents` is asked for less and less until the page fits."""
    template = (_FOLDER / "page.html").read_text(encoding="utf-8")
    scripts = (_FOLDER / "scripts" / f"{name}.js" for name in _SCRIPTS)
    parts = {
        "styles": (_FOLDER / "page.css").read_text(encoding="utf-8"),
        "scripts": "\n".join(path.read_text(encoding="utf-8") for path in scripts),
    }
    room = MOST_BYTES - sum(len(text.encode()) for text in [template, *parts.values()])
    limits: Limits | None = largest
    while limits:
        parts["data"] = _as_script_text(contents(limits))
        if len(parts["data"]) <= room:
            break
        limits = limits.tightened(room / len(parts["data"]))
    # In one pass, so that no part is searched for slots.
    return _SLOT.sub(lambda slot: parts[slot[1]], template)


def _as_script_text(data: dict[str, Any]) -> str:
    """ASCII with no `<`, so that nothing in it can end the element that holds it."""
    text = json.dumps(_finite(data), separators=(",", ":"), allow_nan=False)
    return text.replace("<", "\\u003c").replace(">", "\\u003e")


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
