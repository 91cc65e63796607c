"""The frame that the HTML reports share: one file, with no script and nothing to fetch."""

import base64
import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib.style
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from reference.reports.pages.tables import Grid

BLUE, ORANGE, GREY = "#1f63c6", "#e07b1a", "#8a94a3"
_WIDE, _NARROW = 9.0, 3.9  # inches: each plot is drawn for a desk and for a phone
_LONGEST_LABEL = 28
_STYLE: dict[str, Any] = {
    "text.parse_math": False,  # a class may be named $5-$10
    "svg.fonttype": "none",  # the browser draws the text, and has fonts for every script
    "svg.hashsalt": "hardness-monitor",
    "font.size": 9.5,
    "figure.constrained_layout.use": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlesize": 10.5,
    "grid.color": "#e8ebf0",
    "legend.frameon": False,
}


class Plot(NamedTuple):
    figure: Figure
    caption: str


class Bars(NamedTuple):
    """Stacked bars that the page draws itself, so that a long name can wrap."""

    parts: tuple[str, str]
    rows: Sequence[tuple[str, float, float]]  # a name and two shares
    caption: str


class Frame(NamedTuple):
    """HTML that makes a report a page of a site."""

    head: str
    top: str


class Section(NamedTuple):
    title: str
    plots: Sequence[Plot] = ()
    table: Grid | None = None
    bars: Bars | None = None


@contextmanager
def plot_style() -> Iterator[None]:
    """Figures must be both built and saved inside this."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def new_figure(height: float) -> Figure:
    """As wide as the page, so that text has one size in every plot."""
    return Figure((_WIDE, height))


def labels(names: Sequence[str]) -> list[str]:
    """Users' names as a plot may show them: short, all different, and without the control characters that SVG forbids.

    >>> labels(["customer_complaint_about_a_late_card", "customer_complaint_about_a_lost_card"])
    ['customer_comp…ut_a_late_card', 'customer_comp…ut_a_lost_card']
    """
    half, shown = _LONGEST_LABEL // 2, []
    for name in names:
        plain = "".join(c if c.isprintable() else " " for c in name)
        shown.append(plain if len(plain) <= _LONGEST_LABEL else f"{plain[: half - 1]}…{plain[-half:]}")
    return [name if shown.count(name) == 1 else f"{name} ({at + 1})" for at, name in enumerate(shown)]


def render(
    title: str,
    lead: str,
    sections: Sequence[Section],
    *,
    tone: str = "",
    facts: Sequence[tuple[str, str]] = (),
    notes: Sequence[str] = (),
    terms: Mapping[str, str] = {},
    frame: Frame | None = None,
) -> str:
    pages = Environment(loader=PackageLoader("reference.reports.pages"), autoescape=True, undefined=StrictUndefined)
    pages.filters["image"] = _image
    page = pages.get_template("report.html")
    return page.render(
        title=title, lead=lead, sections=sections, tone=tone, facts=facts, notes=notes, terms=terms, frame=frame
    )


def _image(figure: Figure, narrow: bool = False) -> str:
    figure.set_figwidth(_NARROW if narrow else _WIDE)
    drawn = io.BytesIO()
    figure.savefig(drawn, format="svg", dpi=170, metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(drawn.getvalue()).decode()
