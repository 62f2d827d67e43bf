"""Self-contained HTML pages: one layout and style, escaped text, figures embedded."""

import base64
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2

from phasepoint import __version__
from phasepoint.support.files import write_text

SHARED_TEMPLATES = Path(__file__).parent / "templates"
_MEDIA_TYPES = {".png": "image/png", ".svg": "image/svg+xml"}


def data_uri(figure: Path) -> str:
    encoded = base64.b64encode(figure.read_bytes()).decode()
    return f"data:{_MEDIA_TYPES[figure.suffix]};base64,{encoded}"


def duration(nanoseconds: float) -> str:
    """Four significant digits, in the largest unit that keeps the figure at 1 or more."""
    for unit, size in (("s", 1e9), ("ms", 1e6), ("µs", 1e3)):
        if abs(nanoseconds) >= size:
            scaled = nanoseconds / size
            return f"{scaled:,.0f} {unit}" if abs(scaled) >= 1000 else f"{scaled:#.4g} {unit}"
    return f"{nanoseconds:.0f} ns"


def write_page(path: Path, template: Path, context: Mapping[str, Any]) -> None:
    """`template` extends `page.html`, filling its `title` and `body` blocks."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([template.parent, SHARED_TEMPLATES]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(data_uri=data_uri, duration=duration)
    page = environment.get_template(template.name)
    write_text(path, page.render(phasepoint_version=__version__, **context))
