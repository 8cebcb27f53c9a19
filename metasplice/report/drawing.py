"""The look that every figure shares, and a figure as SVG."""

import io
from contextlib import AbstractContextManager

import matplotlib.style
from matplotlib.figure import Figure

WIDTH_INCHES = 10.6
MUTED = "#57606a"

_STYLE = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#9aa1a9",
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#eceef1",
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "lines.linewidth": 1.5,
    "svg.fonttype": "none",
    "svg.hashsalt": "metasplice",  # the same ids on every run
    "text.parse_math": False,  # a $ in a name is a $
}


def style() -> AbstractContextManager[None]:
    """Draw and save inside this, so that the user's matplotlibrc changes nothing."""
    return matplotlib.style.context(["default", _STYLE])


def svg(figure: Figure) -> str:
    """An <svg> element, with no date in it."""
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return text.getvalue()[text.getvalue().index("<svg") :]
