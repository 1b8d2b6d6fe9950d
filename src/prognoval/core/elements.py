"""The tables, plots and sliders of a report. Nothing below `reporting` imports them."""

from dataclasses import dataclass, field
from typing import Literal

from prognoval.core.disclosure import INTERNAL, CutCounts, DisclosurePolicy
from prognoval.core.figure import Figure

FLOW_TABLE = "flow"
"""The name of the patient flow table. Each row's `kind` is `stage`, `exit` or `outcome`."""
type CellStyle = Literal["text", "count", "number", "percent", "p_value", "precise"]
"""A `precise` number has enough digits for a reader to calculate with it."""


@dataclass(frozen=True, kw_only=True)
class SliderStop:
    """The classification rates at one threshold, for every `ThresholdSlider.per` patients."""

    threshold: float
    label: str
    """The rule in words, such as `≥ 20%`."""
    caught: float
    """True positives."""
    needless: float
    """False positives."""
    missed: float
    """False negatives."""
    net_benefit: float | None = None
    treat_all: float | None = None
    """The net benefit of treating all patients. Both net benefits are on the scale of the rates."""
    cut: CutCounts | None = field(default=None, repr=False, metadata=INTERNAL)


@dataclass(frozen=True, kw_only=True)
class ThresholdSlider:
    """One model's classification rates on a grid of thresholds."""

    title: str
    per: int
    stops: tuple[SliderStop, ...]
    start: int = 0
    """The index of the stop that is shown first."""
    note: str = ""
    model: str | None = None
    cohort: str | None = None
    horizon: float | None = None
    outcome_class: str | None = field(default=None, metadata=INTERNAL)


@dataclass(frozen=True)
class IntervalCell:
    """A table cell with an estimate and its interval. A limit of None leaves that side open."""

    estimate: float | None
    lower: float | None = None
    upper: float | None = None
    reason: str | None = None
    """Why `estimate` is None."""
    style: CellStyle | None = None
    """Overrides the column's style."""


type Cell = str | int | float | IntervalCell | None


@dataclass(frozen=True)
class TableColumn:
    """The key, heading and number style of one column of a report table."""

    key: str
    label: str
    style: CellStyle = "number"
    """`percent` cells hold fractions."""
    detail: bool = False
    """The column is omitted where space is limited, as on a terminal."""


@dataclass(frozen=True, kw_only=True)
class SectionElement:
    """The fields that tables and plots share: name, section, scope and disclosure policy."""

    name: str
    title: str
    section: str
    model: str | None = None
    cohort: str | None = None
    horizon: float | None = None
    outcome_class: str | None = field(default=None, metadata=INTERNAL)
    policy: DisclosurePolicy = field(kw_only=True, repr=False)


@dataclass(frozen=True, kw_only=True)
class Table(SectionElement):
    """A table of a report."""

    columns: tuple[TableColumn, ...]
    rows: tuple[dict[str, Cell], ...]
    """Cells by their column's key. A key that a row lacks is an empty cell."""
    note: str = ""
    headline: bool = False
    """Shown in the short summary too."""

    def compute_implied_counts(self, key: str, total: float) -> tuple[int, ...]:
        """Return the counts, out of `total`, that the percentages in column `key` imply."""
        cells = (row.get(key) for row in self.rows)
        proportions = (
            cell.estimate
            for cell in cells
            if isinstance(cell, IntervalCell) and cell.style == "percent"
        )
        return tuple(
            round(total * side)
            for proportion in proportions
            if proportion
            for side in (proportion, 1 - proportion)
        )


@dataclass(frozen=True, kw_only=True)
class Plot(SectionElement):
    """A figure of a report, with its caption."""

    figure: Figure
    caption: str = ""
    """How to read the figure. It is also its text alternative."""
    headline: bool = False
    """This is the key figure, which the summary shows. At most one plot of a report sets it."""
    is_detail: bool = field(default=False, metadata=INTERNAL)
    """Another plot summarizes this one, so it is drawn only when it is requested by name."""
    statistics: tuple[str, ...] = field(default=(), metadata=INTERNAL)
    """The measures whose estimates are printed on the plot, after suppression."""
    subgroup: str | None = field(default=None, metadata=INTERNAL)
    """The subgroup to which `statistics` refer."""


@dataclass(frozen=True)
class Section:
    """The heading and introduction of one section of a report."""

    name: str
    title: str
    introduction: str = ""
