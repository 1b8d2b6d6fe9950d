from dataclasses import replace
from itertools import combinations

import matplotlib
import matplotlib.figure
import pytest
from support.reports import (
    RISK_AXIS,
    make_calibration_figure,
    make_category_figure,
    make_event_curves_figure,
    make_plot,
    make_report,
    make_roc_figure,
)

from prognoval.api.result import Result
from prognoval.core.figure import Figure, Series

LONG_LABEL = [f"Nottingham Prognostic Index with oestrogen receptor, version {i}" for i in range(8)]


def draw_figure(figure, ax=None):
    return Result(replace(make_report(), plots=(make_plot("a", figure),))).plot("a", ax=ax)


def find_overlaps(artists):
    boxes = [artist.get_window_extent() for artist in artists]
    return [pair for pair in combinations(boxes, 2) if pair[0].overlaps(pair[1])]


@pytest.mark.parametrize(
    "figure",
    [
        make_calibration_figure(),
        make_roc_figure([*LONG_LABEL, "W" * 90]),
        make_event_curves_figure([*LONG_LABEL[:2], *"abcdefghij"], patient_count=10_000_000),
        make_category_figure(LONG_LABEL, LONG_LABEL[:3]),
        make_category_figure([f"Centre {i}" for i in range(30)], ["a"]),
    ],
    ids=["margin", "long legend", "counts", "long categories", "many categories"],
)
def test_no_element_is_clipped_or_overlapped(figure):
    canvas = draw_figure(figure)
    canvas.draw_without_rendering()
    (ax,) = canvas.axes
    assert all(canvas.bbox.contains(*corner) for corner in ax.get_tightbbox().corners())
    assert not find_overlaps([ax, *ax.child_axes, ax.xaxis.label, ax.get_legend(), *ax.texts])


def test_points_in_a_category_are_dodged_around_its_tick():
    (ax,) = draw_figure(make_category_figure(["Low", "High"], "abc")).axes
    left, middle, right = (line.get_xdata()[0] for line in ax.lines)
    assert -0.5 < left < middle == 0 < right < 0.5


def test_gaps_and_empty_series_are_drawn():
    kinds = ("line", "step", "points", "bars", "reference")
    empty = (Series(kind=kind, x=(), y=(), lower=(), upper=()) for kind in kinds)
    gaps = (
        Series(kind=kind, x=(0, 1), y=(None, 0.5), lower=(None, None), upper=(None, 0.7))
        for kind in kinds[:3]
    )
    image, _ = draw_figure(Figure(x=RISK_AXIS, y=RISK_AXIS, series=(*empty, *gaps)))._repr_png_()
    assert image.startswith(b"\x89PNG")


def test_a_plot_is_drawn_on_the_users_axes_without_changing_settings():
    before = repr(matplotlib.rcParams)
    canvas = matplotlib.figure.Figure(layout="constrained")
    left, right = canvas.subplots(1, 2)
    assert draw_figure(make_roc_figure(["_a", "$b^$"]), right) is canvas
    canvas.draw_without_rendering()
    assert (len(left.lines), len(right.lines)) == (0, 2)
    assert [text.get_text() for text in right.get_legend().get_texts()] == ["_a", "$b^$"]
    assert repr(matplotlib.rcParams) == before


@pytest.mark.parametrize("layout", [None, "constrained", "tight", "tight afterwards"])
@pytest.mark.parametrize(
    "figure",
    [make_calibration_figure(), make_event_curves_figure("abcd")],
    ids=["margin", "counts"],
)
def test_a_plot_fits_the_users_figure(figure, layout):
    canvas = matplotlib.figure.Figure(layout=None if layout == "tight afterwards" else layout)
    ax = canvas.subplots()
    draw_figure(figure, ax)
    if layout == "tight afterwards":
        canvas.tight_layout()
    canvas.draw_without_rendering()
    assert all(canvas.bbox.contains(*corner) for corner in ax.get_tightbbox().corners())
