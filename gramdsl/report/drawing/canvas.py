"""This module defines the style of all figures, measures and draws text, and renders images."""

import contextlib
import functools
import io
import math
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D, Transform

from gramdsl.errors import InputError
from gramdsl.logs import LOG
from gramdsl.syntax.quoting import escape_unprintable

POINTS_PER_INCH = 72  # all lengths in this package are in points
FONT_SIZE = 9.0
SMALL_FONT_SIZE = 7.5
LINE_SPACING = 1.25  # times the font size
PAGE_WIDTH = 500

TEXT_COLOR = "#1a1a1a"
GREY = "#666666"
LIGHT_GREY = "#c9ced4"
# Okabe and Ito's colour-blind-safe palette
PALETTE = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"

DEFAULT_DPI = 200
MIN_DPI = 60
MAX_PIXEL_COUNT = 50_000_000
MAX_SIDE_PIXELS = 60_000

STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a `$` in a label is literal
    "font.size": FONT_SIZE,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "text.color": TEXT_COLOR,
    "axes.labelsize": FONT_SIZE - 1,
    "axes.titlesize": FONT_SIZE,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.labelsize": SMALL_FONT_SIZE,
    "ytick.labelsize": SMALL_FONT_SIZE,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "legend.fontsize": SMALL_FONT_SIZE,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "gramdsl",
    "pdf.fonttype": 42,  # journals reject Type 3 fonts
}
# This metadata omits timestamps, so that the files are reproducible.
IMAGE_METADATA: dict[str, dict[str, None]] = {
    "svg": {"Date": None, "Creator": None, "Format": None, "Type": None},
    "pdf": {"CreationDate": None},
    "png": {},
}


@contextlib.contextmanager
def apply_style() -> Iterator[None]:
    """Apply `STYLE` in place of any matplotlibrc. Create and render figures inside this context."""
    with matplotlib.style.context(STYLE, after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def create_figure(width: float, height: float) -> Figure:
    """Create an empty figure of `width` by `height` points."""
    return Figure((width / POINTS_PER_INCH, height / POINTS_PER_INCH))


def create_point_transform(figure: Figure, margin: float = 0) -> Transform:
    """Return the transform for coordinates in points, from the top left of `figure` inside `margin`."""
    to_inches = (
        Affine2D()
        .translate(margin, margin)
        .scale(1 / POINTS_PER_INCH, -1 / POINTS_PER_INCH)
        .translate(0, figure.get_figheight())
    )
    return to_inches + figure.dpi_scale_trans


def draw_text(figure: Figure, x: float, y: float, text: str, **properties: Any) -> None:
    """Draw `text` at `x`, `y` points from the top left of `figure`, centred unless `properties` align it."""
    width, height = figure.get_size_inches() * POINTS_PER_INCH
    figure.text(x / width, 1 - y / height, text, {"ha": "center", "va": "center_baseline"} | properties)


def truncate_label(text: str, max_length: int = 24) -> str:
    """Return `text` as one printable line of at most `max_length` characters.

    The middle is removed, because labels often differ only at their ends.
    """
    text = escape_unprintable(text)
    if len(text) <= max_length:
        return text
    return f"{text[: max_length // 2]}…{text[1 - max_length // 2 :]}"


def format_probability(probability: float) -> str:
    return f"{probability:.2f}" if probability >= 0.005 else "<0.01"


@functools.lru_cache(10_000)
def measure_width(text: str, font_size: float = FONT_SIZE) -> float:
    """Return the width in points of the longest line of `text`."""
    font = FontProperties(size=font_size)
    return max(text_to_path.get_text_width_height_descent(line, font, False)[0] for line in text.split("\n"))


def measure_max_width(texts: Iterable[str]) -> float:
    """Return the maximum width in points of `texts` at `SMALL_FONT_SIZE`."""
    return max((measure_width(text, SMALL_FONT_SIZE) for text in texts), default=0)


def render_image(figure: Figure, image_format: str) -> bytes:
    """Render `figure` in `image_format`, which is `svg`, `pdf` or `png`."""
    dpi: float = DEFAULT_DPI
    if image_format == "png":
        width, height = figure.get_size_inches()
        dpi = min(dpi, math.sqrt(MAX_PIXEL_COUNT / (width * height)), MAX_SIDE_PIXELS / max(width, height))
        if dpi < MIN_DPI:
            raise InputError("this picture is too large for a PNG file", hint="save it as .svg or .pdf")
    buffer = io.BytesIO()
    with warnings.catch_warnings(record=True) as caught_warnings:
        warnings.filterwarnings("always", "Glyph .* missing")
        figure.savefig(buffer, format=image_format, dpi=dpi, metadata=IMAGE_METADATA[image_format])
    if image_format != "svg" and any("Glyph" in str(warning.message) for warning in caught_warnings):
        _warn_of_missing_glyphs(image_format)
    return buffer.getvalue()


@functools.cache  # so that it warns once per format
def _warn_of_missing_glyphs(image_format: str) -> None:
    LOG.warning(
        f"The font of {image_format.upper()} figures lacks some of these characters. SVG keeps them all."
    )
