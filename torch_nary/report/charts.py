"""The page's line charts, as inline SVG."""

import io
from collections.abc import Sequence

from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

_INK, _MARK = "#5a6675", "#1f6fb2"  # The page's style sheet replaces both, for dark screens.
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9, "grid.alpha": 0.2}
_STYLE |= dict.fromkeys(("axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color"), _INK)


def line_chart(
    x_name: str, y_name: str, x: Sequence[float], y: Sequence[float], shares: bool = False
) -> Markup:
    """With ``shares``, both axes go from 0 to 1, and the diagonal is drawn. Names are our own."""
    with rc_context(_STYLE):  # type: ignore[arg-type]
        axes = (figure := Figure((4.4, 2.9), layout="constrained")).subplots()
        axes.plot(x, y, "o-", color=_MARK, markersize=4, clip_on=False, gid="points")
        axes.set(xlabel=x_name, ylabel=y_name)
        axes.grid(axis="y", color=_INK)
        axes.spines[["top", "right"]].set_visible(False)
        if shares:
            axes.plot([0, 1], [0, 1], "--", color=_INK, linewidth=1)
            axes.set(xlim=(0, 1), ylim=(0, 1))
        else:
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        unsigned = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(svg := io.StringIO(), format="svg", transparent=True, metadata=unsigned)
    body = svg.getvalue().partition("<svg")[2]
    body = body.replace(_INK, "var(--soft)").replace(_MARK, "var(--mark)")
    return Markup(f'<svg class="chart" role="img" aria-label="{y_name} by {x_name}"{body}')
