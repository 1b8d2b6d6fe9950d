"""The estimates, tables and findings of meta-regressions, subgroups and funnel plot asymmetry."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from prognoval.analysis.meta_analysis.asymmetry import AsymmetryTest
from prognoval.analysis.meta_analysis.pooled_estimate import STUDIES, PooledEstimate
from prognoval.analysis.meta_analysis.pooling import create_template_row
from prognoval.analysis.meta_analysis.regression import MetaRegression, ModeratorEffect
from prognoval.analysis.meta_analysis.subgroups import SubgroupComparison
from prognoval.commands.pool.heterogeneity import HeterogeneityAnalysis
from prognoval.commands.pool.heterogeneity_plots import (
    build_bubble_plots,
    build_funnel_plot,
    build_subgroup_forest_plot,
)
from prognoval.core.disclosure import ESTIMATES, build_policy
from prognoval.core.elements import Cell, IntervalCell, Table, TableColumn
from prognoval.core.estimate import Estimate
from prognoval.core.finding import Finding
from prognoval.core.formatting import format_p_value, format_truncated_list, quote_text
from prognoval.core.study_level import StudyLevelStatistic, name_statistic
from prognoval.reporting.sections.builder import ReportElement
from prognoval.reporting.sections.cells import to_interval_cell
from prognoval.reporting.sections.meta_analysis.tables import (
    build_pooled_cells,
    format_pooled_label,
    get_scope,
    list_pooled_columns,
)
from prognoval.stats.error_budget import ErrorBudget
from prognoval.stats.intervals import IntervalSettings
from prognoval.stats.meta_regression import Contrast, FTest

_STUDIES_PER_COEFFICIENT = 10
_PREDICTOR_LABELS = frozendict(
    effective_size="1/√(events \N{MULTIPLICATION SIGN} non-events / patients)",
    patients="1/√patients",
    standard_error="Standard error",
)
_MEASURE = TableColumn("measure", "Measure", "text")
_STUDY_COUNT = TableColumn("k", "Studies", "count")
_P_VALUE = TableColumn("p_value", "P", "p_value")
_TEST_COLUMNS = (TableColumn("statistic", "F"), TableColumn("df", "df", "text"), _P_VALUE)
_MODEL = TableColumn("likelihood", "Model", "text", detail=True)
_HETEROGENEITY_COLUMNS = (
    TableColumn("tau_squared", "Residual τ²"),
    TableColumn("i_squared", "Residual I²", "percent", detail=True),
    TableColumn("r_squared", "R²", "percent", detail=True),
)
_HETEROGENEITY_NOTE = (
    "τ² is the between-study variance on the pooling scale. R² is the proportion of it that the "
    "model accounts for, and is imprecise with few studies."
)


def build_heterogeneity_elements(
    analysis: HeterogeneityAnalysis, settings: IntervalSettings
) -> Iterator[ReportElement]:
    """Yield the report elements of one model, cohort and horizon."""
    if analysis.regressions:
        yield from _build_regression_elements(analysis.regressions)
    for name in dict.fromkeys(comparison.moderator.name for comparison in analysis.comparisons):
        yield from _build_subgroup_elements(
            [comparison for comparison in analysis.comparisons if comparison.moderator.name == name]
        )
    if analysis.asymmetry_tests:
        yield from _build_asymmetry_elements(analysis.asymmetry_tests, settings)


def _create_row(
    summary: PooledEstimate,
    statistic: StudyLevelStatistic,
    regression: MetaRegression | str,
    subgroup: str | None = None,
) -> Estimate:
    """Return a row with the scope of `summary`, and the method or the reason of `regression`."""
    row = replace(
        create_template_row(summary.row, None),
        measure=name_statistic(statistic, summary.row.measure),
        subgroup=subgroup,
    )
    if isinstance(regression, str):
        return replace(row, reason=regression)
    model = "count model, REML" if regression.uses_count_model else "REML"
    return replace(
        row,
        method=f"meta-regression ({model}, Knapp-Hartung), {summary.scale.name} scale",
        traits=("count_model",) if regression.uses_count_model else (),
    )


def _fill_contrast(row: Estimate, contrast: Contrast) -> Estimate:
    estimate, se, lower, upper, p_value = contrast
    return replace(row, estimate=estimate, se=se, lower=lower, upper=upper, p_value=p_value)


def _fill_test(row: Estimate, test: FTest) -> Estimate:
    note = f"F on {test.numerator_df} and {test.denominator_df} degrees of freedom."
    return replace(row, estimate=test.statistic, p_value=test.p_value, note=note)


def _build_test_cells(test: FTest) -> dict[str, Cell]:
    return {
        "statistic": IntervalCell(test.statistic),
        "df": f"{test.numerator_df}, {test.denominator_df}",
        "p_value": test.p_value,
    }


def _summarize_model(
    summary: PooledEstimate,
    regression: MetaRegression | str,
    statistic: StudyLevelStatistic,
    subgroup: str | None = None,
) -> tuple[list[Estimate], dict[str, Cell]]:
    """Return the estimates and the table row of a model's test and residual heterogeneity."""
    test_row = _create_row(summary, statistic, regression, subgroup)
    cells: dict[str, Cell] = {"measure": format_pooled_label(summary)}
    if isinstance(regression, str):
        return [test_row], cells | {"statistic": to_interval_cell(test_row)}
    lower, upper = regression.between_variance_limits
    variance_row = replace(
        _create_row(summary, "residual_variance", regression, subgroup),
        estimate=regression.fit.between_variance,
        lower=lower,
        upper=upper,
        method="REML, Q-profile",
    )
    explained_row = replace(
        _create_row(summary, "explained_variance", regression, subgroup),
        estimate=regression.r_squared,
    )
    cells |= _build_test_cells(regression.test) | {
        "k": len(regression.labels),
        "tau_squared": to_interval_cell(variance_row),
        "i_squared": regression.fit.i_squared,
        "r_squared": regression.r_squared,
        "likelihood": _format_model(regression),
    }
    return [_fill_test(test_row, regression.test), variance_row, explained_row], cells


def _format_model(regression: MetaRegression) -> str:
    return "Count" if regression.uses_count_model else "Normal"


def _build_table(
    summary: PooledEstimate,
    name: str,
    title: str,
    columns: Sequence[TableColumn],
    rows: Sequence[dict[str, Cell]],
    note: str,
    *,
    headline: bool = True,
) -> Table:
    return Table(
        name=name,
        title=title,
        section="pooling",
        columns=(_MEASURE, *columns),
        rows=tuple(rows),
        note=note,
        headline=headline,
        **get_scope(summary),
        policy=ESTIMATES,
    )


def _build_regression_elements(
    regressions: Sequence[tuple[PooledEstimate, MetaRegression | str]],
) -> Iterator[ReportElement]:
    coefficient_rows, model_rows = [], []
    for summary, regression in regressions:
        estimates, cells = _summarize_model(summary, regression, "moderator_test")
        yield from estimates
        model_rows.append(cells)
        if isinstance(regression, str):
            continue
        for estimate, cells in _list_coefficients(regression):
            yield estimate
            coefficient_rows.append(cells)
        yield from build_bubble_plots(regression)
        yield from _build_regression_findings(regression)
    first_summary = regressions[0][0]
    if coefficient_rows:
        yield _build_table(
            first_summary,
            "meta_regression",
            "Meta-regression coefficients",
            (
                TableColumn("scale", "Scale", "text", detail=True),
                TableColumn("term", "Term", "text"),
                TableColumn("coefficient", "Coefficient"),
                _P_VALUE,
            ),
            coefficient_rows,
            "A coefficient is the change on the pooling scale (logit for AUC, log for O/E) for one "
            "unit of a moderator, or against its first level, given the other moderators. It "
            "compares studies, and need not hold between patients.",
        )
    yield _build_table(
        first_summary,
        "moderator_tests",
        "Joint test of the moderators, and residual heterogeneity",
        (_STUDY_COUNT, *_TEST_COLUMNS, *_HETEROGENEITY_COLUMNS, _MODEL),
        model_rows,
        _HETEROGENEITY_NOTE,
    )


def _list_coefficients(regression: MetaRegression) -> Iterator[tuple[Estimate, dict[str, Cell]]]:
    """Yield each coefficient, and the test of each moderator that has several, with its cells."""
    summary = regression.summary
    shared: dict[str, Cell] = {"measure": format_pooled_label(summary), "scale": summary.scale.name}

    def describe(key: str, label: str, contrast: Contrast) -> tuple[Estimate, dict[str, Cell]]:
        row = _fill_contrast(_create_row(summary, "coefficient", regression, key), contrast)
        cell = to_interval_cell(row)
        return row, shared | {"term": label, "coefficient": cell, "p_value": row.p_value}

    yield describe("(intercept)", "Intercept", regression.intercept)
    for effect in regression.effects:
        for (key, label), contrast in zip(_name_terms(effect), effect.coefficients, strict=True):
            yield describe(key, label, contrast)
        if len(effect.coefficients) > 1:
            name = effect.columns.moderator.name
            row = _fill_test(_create_row(summary, "moderator_test", regression, name), effect.test)
            yield row, shared | {"term": f"{name}, all levels", "p_value": row.p_value}


def _name_terms(effect: ModeratorEffect) -> list[tuple[str, str]]:
    """Return the `subgroup` and the table label of each coefficient of `effect`."""
    name, levels = effect.columns.moderator.name, effect.columns.moderator.levels
    if not levels:
        return [(name, f"{name}, per unit")]
    reference, *others = (levels[code] for code in effect.columns.codes)
    return [(f"{name}={level}", f"{name}: {level} vs {reference}") for level in others]


def _build_regression_findings(regression: MetaRegression) -> Iterator[Finding]:
    yield from _build_missing_value_findings(regression, "the meta-regression")
    if len(regression.labels) < _STUDIES_PER_COEFFICIENT * regression.test.numerator_df:
        message = (
            f"The meta-regression has under {_STUDIES_PER_COEFFICIENT} studies for each "
            "coefficient of a moderator, so its tests have little power and its R² is unstable."
        )
        yield Finding("few_studies_per_moderator", message, policy=build_policy("centres"))


def _build_missing_value_findings(regression: MetaRegression, analysis: str) -> Iterator[Finding]:
    for effect in regression.effects:
        moderator = effect.columns.moderator
        labels = [label for label in regression.summary.study_rows if label not in moderator.values]
        if labels:
            message = (
                f"Left out of {analysis}, with no value of {quote_text(moderator.name)}: "
                f"{format_truncated_list([*map(quote_text, labels)])}."
            )
            yield Finding("moderator_missing", message, policy=build_policy("centres"))


def _build_subgroup_elements(comparisons: Sequence[SubgroupComparison]) -> Iterator[ReportElement]:
    name, level_rows, test_rows = comparisons[0].moderator.name, [], []
    for comparison in comparisons:
        summary, regression = comparison.summary, comparison.regression
        for level, level_summary in comparison.summaries_by_level.items():
            yield level_summary.row
            labels: dict[str, Cell] = {"measure": format_pooled_label(summary), "level": level}
            level_rows.append(build_pooled_cells(level_summary) | labels)
        estimates, cells = _summarize_model(summary, regression, "subgroup_test", name)
        yield from estimates
        test_rows.append(cells)
        if not isinstance(regression, str):
            yield from build_subgroup_forest_plot(comparison)
            yield from _build_missing_value_findings(regression, "the subgroups")
    pooled_columns = (c for c in list_pooled_columns(STUDIES)[1:] if c.key != "reading")
    yield _build_table(
        comparisons[0].summary,
        "pooled_subgroups",
        f"Pooled performance by {name}",
        (TableColumn("level", name, "text"), *pooled_columns),
        level_rows,
        "Each subgroup is pooled by itself, with its own between-study variance.",
    )
    yield _build_table(
        comparisons[0].summary,
        "subgroup_tests",
        f"Tests of subgroup differences by {name}",
        (_STUDY_COUNT, *_TEST_COLUMNS, *_HETEROGENEITY_COLUMNS, _MODEL),
        test_rows,
        f"The test assumes a common τ² within subgroups. {_HETEROGENEITY_NOTE}",
    )


def _build_asymmetry_elements(
    tests: Sequence[AsymmetryTest], settings: IntervalSettings
) -> Iterator[ReportElement]:
    alpha, rows = ErrorBudget(settings).split(len(tests)).alpha, list[dict[str, Cell]]()
    for test in tests:
        summary, regression = test.summary, test.regression
        row = _create_row(summary, "funnel_asymmetry", regression)
        cells: dict[str, Cell] = {
            "measure": format_pooled_label(summary),
            "predictor": _PREDICTOR_LABELS[test.predictor],
        }
        if not isinstance(regression, str):
            row = _fill_contrast(row, regression.effects[0].coefficients[0])
            cells |= {"k": len(regression.labels), "likelihood": _format_model(regression)}
        yield row
        yield build_funnel_plot(summary, settings)
        rows.append(cells | {"slope": to_interval_cell(row), "p_value": row.p_value})
        if test.predictor != "standard_error" and row.p_value is not None and row.p_value < alpha:
            yield _build_asymmetry_finding(test, row)
    note = (
        "The slope is that of a random-effects meta-regression on the predictor, on the pooling "
        "scale. It is positive if smaller studies report higher values."
    )
    if any(test.predictor == "standard_error" for test in tests):
        note += " A test on the standard error, used where sizes are unknown, rejects too often."
    yield _build_table(
        tests[0].summary,
        "funnel_asymmetry",
        "Tests of funnel plot asymmetry",
        (
            TableColumn("predictor", "Predictor", "text"),
            _STUDY_COUNT,
            TableColumn("slope", "Slope"),
            _P_VALUE,
            _MODEL,
        ),
        rows,
        note,
        headline=False,
    )


def _build_asymmetry_finding(test: AsymmetryTest, row: Estimate) -> Finding:
    assert row.p_value is not None
    message = (
        f"{format_pooled_label(test.summary)} is {'higher' if row > 0 else 'lower'} in smaller "
        f"studies ({format_p_value(row.p_value)}). That may be selective publication, or a real "
        "difference between small and large studies."
    )
    policy = build_policy(estimates=[(row.measure, row.threshold)])
    return Finding("funnel_asymmetry", message, **get_scope(test.summary), policy=policy)
