"""Laying a figure's panels out at any width."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

MM_PER_INCH = 25.4
LEGEND_LINE_EM, LEGEND_KEY_EM, LETTER_EM = 1.45, 6, 0.58


class Panels(NamedTuple):
    draws: Sequence[Callable[[Axes], None]]
    height_em: float = 23
    """Of each, in sizes of the font, which shrinks less than a figure does."""
    most_columns: int = 2
    least_width_mm: float = 70
    share_y: bool = False


def compose(panels: Panels, width_mm: float, font_pt: float) -> Figure:
    """The legend is made of the very lines that were drawn."""
    count, em_inches = len(panels.draws), font_pt / 72
    columns = max(min(count, panels.most_columns, int(width_mm // panels.least_width_mm)), 1)
    rows = -(-count // columns)
    figure = Figure((width_mm / MM_PER_INCH, rows * panels.height_em * em_inches))
    grid = figure.subplots(rows, columns, sharey=panels.share_y, squeeze=False).ravel()
    keys: dict[str, Any] = {}
    for axes, draw in zip(grid, panels.draws, strict=False):
        draw(axes)
        handles, names = axes.get_legend_handles_labels()
        keys |= dict(zip(names, handles, strict=True))
    for axes in grid[count:]:
        axes.remove()
    for axes in grid[:count]:
        if panels.share_y and not axes.get_subplotspec().is_first_col():
            axes.set_ylabel("")
    if keys:
        lines = [name.splitlines() for name in keys]
        key_em = LEGEND_KEY_EM + LETTER_EM * max(len(line) for name in lines for line in name)
        across = max(min(int(figure.get_figwidth() / em_inches / key_em), len(keys)), 1)
        figure.legend(
            keys.values(), keys, loc="outside lower center", ncols=across, fontsize="small"
        )
        deep_em = LEGEND_LINE_EM * -(-len(keys) // across) * max(map(len, lines))
        figure.set_figheight(figure.get_figheight() + deep_em * em_inches)
    return figure
