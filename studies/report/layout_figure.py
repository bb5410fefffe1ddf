"""The folder that `gazerig check` writes."""

from pathlib import Path

import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from gazerig.common.csv_file import to_csv
from gazerig.common.figures import encode_figure
from gazerig.common.folders import claim, write_whole
from gazerig.studies.layout import SCALES, TOLERANCE, LayoutCheck
from gazerig.studies.report.style import COLOURS, STYLE, TRUTH_COLOUR

KIND, FORMAT = "check", 1
FIGURE = "check.png"


def write_check(check: LayoutCheck, folder: Path) -> None:
    error_mm = (SCALES - 1) * check.distance_mm
    with claim(folder, KIND, FORMAT), matplotlib.rc_context(STYLE):
        figure = Figure((7, 4))
        axes = figure.subplots()
        low_mm, high_mm = ((scale - 1) * check.distance_mm for scale in check.scale_range)
        span = f"loss at most {TOLERANCE:.0%} above the truth's: {low_mm:+.0f} to {high_mm:+.0f} mm"
        axes.axvspan(
            low_mm, high_mm, color=COLOURS[2], alpha=0.25, linewidth=0, label=span.replace("-", "−")
        )
        axes.axvline(0, color=TRUTH_COLOUR, linewidth=0.7)
        axes.plot(error_mm, check.miss_mm, color=COLOURS[1], linewidth=2)
        axes.set(
            title=check.verdict,
            xlabel="Error in the assumed distance to the eye (mm)",
            ylabel="Best reachable loss: mean miss (mm)",
            ylim=(0, 1.15 * check.miss_mm.max()),
        )
        figure.legend(loc="outside lower center")
        write_whole(folder / FIGURE, next(encode_figure(figure, "png", dpi=150)))
        table = {"scale": SCALES, "distance_error_mm": error_mm, "miss_mm": check.miss_mm}
        write_whole(folder / "check.csv", to_csv(pd.DataFrame(table), "%.5g"))
