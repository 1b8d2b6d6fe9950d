"""The rows, table and histogram of a model's prognostic index in both cohorts."""

from collections.abc import Iterator
from dataclasses import replace

from prognoval.analysis.evaluation.estimate_rows import build_blank_row, build_estimate_row
from prognoval.analysis.evaluation.target import EvaluationTarget
from prognoval.analysis.transportability.index_distribution import (
    IndexComparison,
    IndexScale,
    MomentComparison,
)
from prognoval.core.disclosure import ESTIMATES, DisclosurePolicy
from prognoval.core.elements import Cell, Plot, Table
from prognoval.core.estimate import DEVELOPMENT
from prognoval.core.figure import Axis, Figure
from prognoval.metrics.evaluator import MetricKey
from prognoval.reporting.sections.builder import ReportElement
from prognoval.reporting.sections.cells import to_interval_cell
from prognoval.reporting.sections.series import build_bars, build_line
from prognoval.reporting.sections.transportability.formatting import CHANGE_COLUMNS
from prognoval.stats.intervals import Interval

_SCALE_LABELS: frozendict[IndexScale, str] = frozendict(
    {
        "linear_predictor": "Prognostic index",
        "points": "Total of points",
        "logit": "Logit of risk",
        "cloglog": "log(-log(1 - risk))",
        "score": "Score",
        "class": "Class",
    }
)


def build_index_section(
    target: EvaluationTarget, index: IndexComparison
) -> Iterator[ReportElement]:
    """Yield the estimate rows, the table and the plot of `index`."""
    for name, moment in (("index_mean", index.mean), ("index_sd", index.sd)):
        blank_row = build_blank_row(target, MetricKey(name))
        yield build_estimate_row(blank_row, moment.validation)
        difference_row = build_estimate_row(blank_row, moment.difference)
        yield replace(difference_row, versus=DEVELOPMENT, p_value=moment.p_value)
    rows = [_build_moment_row("Mean", index.mean), _build_moment_row("Spread (SD)", index.sd)]
    if (auc := index.membership_auc) is not None:
        blank_row = build_blank_row(target, MetricKey("membership_auc"))
        yield build_estimate_row(replace(blank_row, events=None), auc)
        rows.append({"measure": "Telling the cohorts apart (AUC)", "here": to_interval_cell(auc)})
    yield Table(
        name="index_spread",
        title=f"The prognostic index {target.scope_label} in both cohorts",
        section="case_mix",
        columns=CHANGE_COLUMNS,
        rows=tuple(rows),
        note=_format_note(index),
        **target.scope,
        policy=ESTIMATES,
    )
    yield _build_histogram_plot(target, index)


def _build_moment_row(label: str, moment: MomentComparison) -> dict[str, Cell]:
    development_cell = to_interval_cell(moment.development)
    if isinstance(moment.development, Interval) and not moment.development.se:
        development_cell = replace(development_cell, lower=None, upper=None)
    return {
        "measure": f"{label} of the index",
        "development": development_cell,
        "here": to_interval_cell(moment.validation),
        "change": to_interval_cell(moment.difference),
    }


def _format_note(index: IndexComparison) -> str:
    is_linear_predictor = index.scale == "linear_predictor"
    scale = (
        "model's own sum of terms" if is_linear_predictor else _SCALE_LABELS[index.scale].lower()
    )
    sentences = [f"The index is the {scale}."]
    if (auc := index.membership_auc) is None:
        sentences.append("Pass --development DATA to see how well the cohorts can be told apart.")
    elif isinstance(auc, Interval):
        sentences.append(
            f"The AUC comes from {auc.method}. Near 0.5 the patients are alike, and the study "
            "tests whether the model is reproducible. Towards 1 it tests whether the model travels."
        )
    if index.lacks_development_size:
        sentences.append("The file gives no number of patients, so its values are taken as exact.")
    return " ".join(sentences)


def _build_histogram_plot(target: EvaluationTarget, index: IndexComparison) -> Plot:
    histogram = index.histogram
    series = [build_bars(histogram.edges, histogram.validation, "Here", 1)]
    caption = "The narrower the spread, the more alike the patients, and the harder to rank."
    if histogram.development is not None:
        bars = build_bars(histogram.edges, histogram.development, "Development", 0)
        series.insert(0, replace(bars, population="development"))
    if histogram.normal_curve:
        series.append(build_line(*histogram.normal_curve, "Development"))
        caption += " The curve is a normal one with the mean and SD that the model file records."
    return Plot(
        name="index_spread",
        title=f"Spread of the index {target.scope_label}",
        section="case_mix",
        figure=Figure(
            x=Axis(_SCALE_LABELS[index.scale]),
            y=Axis("Share of each cohort", percent=True),
            series=tuple(series),
        ),
        caption=caption,
        **target.scope,
        policy=DisclosurePolicy(content="histogram", topics=("measures",)),
    )
