"""What all figures share: the canvas, the palette, and names that stay text."""

import io
import textwrap
from pathlib import Path
from typing import Any

from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from lewis_env.checks import InputError, refusal
from lewis_harness.jobs.labels import one_line

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
DASHES = ("-", "--", ":", "-.")
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
DPI = 130


class Picture(Figure):
    """A figure that needs no pyplot, and shows itself in a notebook."""

    def png(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()

    _repr_png_ = png


def canvas(
    width: float, height: float, rows: int = 1, columns: int = 1, **grid: Any
) -> tuple[Picture, Any]:
    """A figure of this size in inches, and a flat array of its axes."""
    figure = Picture(figsize=(width, height), dpi=DPI, layout="constrained")
    FigureCanvasAgg(figure)
    axes = figure.subplots(rows, columns, squeeze=False, **grid).ravel()
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
    return figure, axes


def label_plainly(axis: Axis) -> None:
    """Within a few powers of ten, a logarithmic axis has labels such as 300 between them."""
    low, high = sorted(axis.get_view_interval())
    if high < 100 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)) if high > 4 * low else MaxNLocator(4))
        axis.set_major_formatter("{x:,.10g}")
        axis.set_minor_formatter(NullFormatter())


def line_style(index: int) -> dict[str, Any]:
    lap, place = divmod(index, len(COLOURS))
    return {"color": COLOURS[place], "linestyle": DASHES[lap % len(DASHES)]}


def plain(text: object, width: int = 44) -> str:
    """Wrapped, and never read as mathematics."""
    words = one_line(str(text))
    lines = textwrap.wrap(words, width, break_on_hyphens=False, max_lines=5, placeholder="…")
    return "\n".join(lines).replace("$", r"\$")


def checked_path(name: str, path: str | Path, suffixes: tuple[str, ...] = ()) -> Path:
    """Refuse a file that cannot be written, before the work that it shows is done."""
    path = Path(path).expanduser()
    suffixes = suffixes or (".png", ".pdf", ".svg")
    if path.suffix.lower() not in suffixes or path.is_dir():
        raise refusal(name, f"a file name that ends in {' or '.join(suffixes)}", str(path))
    if not path.parent.is_dir():
        raise InputError(f"{name} cannot be written: the folder {path.parent} does not exist")
    return path
