"""The values at which a model's predictors are compared, and a constructed example patient.

The rules are those of rms's `datadist`, but numbers are rounded so that they are short to print.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, product

import numpy as np

from prognoval.core.arrays import BoolArray, FloatArray
from prognoval.core.inputs import CategoricalArray, InputValues, ModelInputs
from prognoval.procedures.categories import CategoricalInput
from prognoval.samples.quantiles import compute_quantiles
from prognoval.terms.evaluate import evaluate_unchecked
from prognoval.terms.tree import Node

type PredictorValue = str | float

_TAIL_PATIENT_COUNT, _MAX_TAIL_PROPORTION = 10, 0.05
_GRID_SIZE = 41
_MAX_EXAMPLE_TRIALS = 500


@dataclass(frozen=True, eq=False)
class PredictorValues:
    """The values of one predictor at which its effect is reported."""

    name: str
    typical: PredictorValue
    """The median or the reference level, at which it is held while another predictor varies."""
    comparisons: tuple[tuple[PredictorValue, PredictorValue], ...]
    """Each value with its reference: the quartiles, or each level with the reference level."""
    grid: tuple[PredictorValue, ...]
    """Every level, or numbers that span all but the tails."""
    is_continuous: bool


def choose_predictor_values(
    name: str, values: InputValues, counts: FloatArray, category: CategoricalInput | None
) -> PredictorValues:
    """Return the values of the predictor `name`, whose training `values` have `counts`."""
    if category or isinstance(values, CategoricalArray):
        observed = CategoricalInput.from_values(name, values)
        levels: Sequence[PredictorValue] = observed.levels
        reference = levels[int(np.bincount(observed.codes, counts).argmax())]
        if category and category.reference is not None and category.reference in levels:
            reference = category.reference
        comparisons = tuple((level, reference) for level in levels if level != reference)
        return PredictorValues(name, reference, comparisons, tuple(levels), is_continuous=False)
    distinct, index = np.unique(values, return_inverse=True)
    if distinct.size <= 3:
        few = tuple(distinct.tolist())
        extremes = ((few[-1], few[0]),) if few[1:] else ()
        return PredictorValues(name, few[len(few) // 3], extremes, few, is_continuous=False)
    cumulative_counts = np.bincount(index, counts).cumsum()
    tail = min(_TAIL_PATIENT_COUNT / cumulative_counts[-1], _MAX_TAIL_PROPORTION)
    first, lower, median, upper, last = compute_quantiles(
        distinct, cumulative_counts, [tail, 0.25, 0.5, 0.75, 1 - tail]
    ).tolist()
    if first == last:
        # An extreme may be one patient's value, so each side ends at the mean of its values.
        first, last = (
            float(f"{side.mean() - median:.2g}") + median if side.size else median
            for side in (distinct[distinct < median], distinct[distinct > median])
        )
    if lower == upper:
        lower, upper = first, last
    first, lower, median, upper, last = (
        _round_value(value, upper - lower) for value in (first, lower, median, upper, last)
    )
    grid = np.union1d(np.linspace(first, last, _GRID_SIZE), [median])
    return PredictorValues(name, median, ((upper, lower),), tuple(grid.tolist()), True)


def _round_value(value: float, spread: float) -> float:
    """Round to three significant digits of `value`, or of `spread` if that is smaller.

    A value that two more digits give exactly, as for a quartile of integers, keeps them.
    """
    decimals = 2 - math.floor(math.log10(min(abs(value), spread) if value else spread))
    longer = round(value, decimals + 2)
    return longer if math.isclose(longer, value, rel_tol=1e-12) else round(value, decimals)


def build_points(
    values: Mapping[str, Sequence[PredictorValue]], cohort_inputs: ModelInputs
) -> ModelInputs:
    """Return the inputs with `values`, which each have one length or a length of 1."""
    size = max(map(len, values.values()), default=1)
    arrays: dict[str, InputValues] = {}
    for name, items in values.items():
        if isinstance(source := cohort_inputs[name], CategoricalArray):
            codes = np.resize([source.levels.index(str(item)) for item in items], size)
            arrays[name] = CategoricalArray(codes, source.levels)
        else:
            arrays[name] = np.resize(np.array(items, np.float64), size)
    return ModelInputs(arrays, size)


def evaluate_columns(terms: Sequence[Node], points: ModelInputs) -> FloatArray:
    """Return a row for each column of `terms` at `points`, with NaN where it is undefined."""
    columns = [column for term in terms for column in evaluate_unchecked(term, points)]
    matrix = np.array(columns).reshape(len(columns), points.size)
    return np.where(np.isfinite(matrix), matrix, np.nan)


def construct_example_patient(
    predictors: Sequence[PredictorValues],
    terms: Sequence[Node],
    inputs: ModelInputs,
    strata: Sequence[Node],
) -> dict[str, PredictorValue] | None:
    """Return values near the upper quartiles that no row of `inputs` has, if there are any.

    Otherwise, as with a few categories, return the trial that the most rows share. The values
    satisfy one of the conditions `strata`, if there are any. Return None if no trial is valid.
    """
    names = [predictor.name for predictor in predictors]
    # The last input varies fastest, and a number is the easiest to move.
    ordered = sorted(predictors, key=lambda predictor: predictor.is_continuous)
    trials = product(*(_list_example_values(p, inputs[p.name]) for p in ordered))
    best, best_count = None, 0
    for trial in islice(trials, _MAX_EXAMPLE_TRIALS):
        by_name = {predictor.name: value for predictor, value in zip(ordered, trial, strict=True)}
        point = build_points({name: [value] for name, value in by_name.items()}, inputs)
        if np.isnan(evaluate_columns(terms, point)).any() or (
            strata and not evaluate_columns(strata, point).any()
        ):
            continue
        patient = {name: by_name[name] for name in names}
        matches = [_match_rows(inputs[name], point[name]) for name in names]
        if not (count := int(np.logical_and.reduce(matches).sum())):
            return patient
        if count > best_count:
            best, best_count = patient, count
    return best


def _list_example_values(predictor: PredictorValues, values: InputValues) -> list[PredictorValue]:
    if not predictor.is_continuous:
        return [*dict.fromkeys([*(value for value, _ in predictor.comparisons), *predictor.grid])]
    assert not isinstance(values, CategoricalArray)
    upper, lower = map(float, predictor.comparisons[0])
    decimals = -math.floor(math.log10(upper - lower)) + 1
    decimals = min(decimals, 0) if (values == values.round()).all() else decimals
    steps = (round(upper + step * 10.0**-decimals, decimals) for step in (0, 1, -1, 2, -2, 3, -3))
    return [value for value in steps if values.min() <= value <= values.max()] or [upper]


def _match_rows(values: InputValues, point: InputValues) -> BoolArray:
    cells, (cell,) = (v.codes if isinstance(v, CategoricalArray) else v for v in (values, point))
    is_equal: BoolArray = cells == cell
    return is_equal
