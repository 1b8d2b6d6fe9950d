"""Selects the resampling design of an internal validation, and sizes it for the cohort."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_count
from prognoval.core.inputs import CategoricalArray
from prognoval.core.option_types import DesignKind
from prognoval.core.outcome import ClassOutcome, Outcome, OutcomeKind
from prognoval.core.parsing import parse_integer
from prognoval.core.study_design import StudyDesign
from prognoval.procedures.protocols import Procedure
from prognoval.resampling.cross_validation import cross_validate
from prognoval.resampling.job import ResamplingJob, ResamplingResult
from prognoval.resampling.optimism import run_optimism_bootstrap
from prognoval.resampling.out_of_bag import run_632_plus_bootstrap
from prognoval.resampling.splits import (
    EXCLUDED,
    TRAINING_ONLY,
    FixedFolds,
    RandomFolds,
    SamplingUnits,
)

MIN_EVENTS_PER_PARAMETER = 5
"""With fewer events for each candidate parameter, the optimism bootstrap stays optimistic."""
_MAX_FITS = 100_000
_MAX_LEAVE_ONE_OUT_UNITS = 5_000


@dataclass(frozen=True, kw_only=True)
class DesignSpec:
    """The requested resampling design, before the size of the cohort is known."""

    kind: DesignKind | None
    """If None, the number of events for each parameter decides."""
    source_flag: str | None = None
    """The flag that named or implied `kind`, which the report cites."""
    is_implied: bool = False
    replicate_count: int | None = None
    default_replicate_counts: Mapping[str, int] = frozendict()
    """By kind, for a `replicate_count` of None."""
    fold_count: int | None = None
    max_default_fold_count: int = 0
    """For a `fold_count` of None. A cohort with fewer events gets one fold for each."""
    train_size: int | float = 0
    """A number of units or, if below 1, a proportion of them."""

    def resolve_replicate_count(
        self, kind: DesignKind, minimum: int, maximum: int = _MAX_FITS
    ) -> int:
        """Return the number of replicates of `kind`. Raises InputError if it is out of bounds."""
        if self.replicate_count is None:
            return self.default_replicate_counts[kind]
        return parse_integer("replicates", self.replicate_count, minimum, maximum)


@dataclass(frozen=True, kw_only=True)
class ResamplingDesign:
    """A resampling design, sized for one cohort."""

    kind: DesignKind
    run: Callable[[ResamplingJob], ResamplingResult]
    is_clustered: bool
    replicate_count: int = 1
    """The number of draws, repeats of k-fold, random splits, or left-out pairs."""
    fold_count: int = 0
    """The number of folds of k-fold, or of centres."""
    training_proportion: float = 1.0
    """The proportion of the rows that each resample's model is fitted to."""
    split_sizes: tuple[int, ...] = ()
    """The sizes of the training and test sets of a split."""
    excluded_row_count: int = 0
    """In a temporal split, the later rows of clusters that also have training rows."""
    has_class_sets: bool = False
    """Whether leave-one-out also leaves out a patient of each class together, and not pairs."""

    @property
    def is_bootstrap(self) -> bool:
        return self.kind in ("bootstrap", "632plus")


@dataclass(frozen=True)
class BootstrapBias:
    """Why the optimism bootstrap would underestimate the optimism of a procedure."""

    events_per_parameter: float | None
    """None for a custom learner, which may memorise its rows however many events there are."""
    is_clustered: bool = False
    """Whether clusters with an event were counted, and not events."""


def count_limiting_units(outcome: Outcome, row_units: np.ndarray | None) -> int:
    """Return `outcome.limiting_sample_size` in patients or clusters, which `row_units` number."""
    if row_units is None:
        return outcome.limiting_sample_size
    if outcome.kind in (OutcomeKind.ORDINAL, OutcomeKind.CONTINUOUS):
        return min(outcome.limiting_sample_size, int(np.count_nonzero(np.bincount(row_units))))
    masks = [outcome.is_case]
    if isinstance(outcome, ClassOutcome):
        masks = [outcome.codes == code for code in range(outcome.class_count)]
    elif outcome.kind is OutcomeKind.BINARY:
        masks.append(~outcome.is_case)
    return min(int(np.count_nonzero(np.bincount(row_units[mask]))) for mask in masks)


def find_bootstrap_bias(
    procedure: Procedure, units: SamplingUnits, outcome: Outcome
) -> BootstrapBias | None:
    """Return why the optimism bootstrap is biased for `procedure`, or None if it is not."""
    if procedure.is_custom_learner:
        return BootstrapBias(None)
    if not (parameter_count := procedure.candidate_parameter_count):
        return None
    ratio = count_limiting_units(outcome, units.row_units) / parameter_count
    return BootstrapBias(ratio, units.is_clustered) if ratio < MIN_EVENTS_PER_PARAMETER else None


def build_design(
    kind: DesignKind,
    spec: DesignSpec,
    units: SamplingUnits,
    study_design: StudyDesign,
    *,
    outcome: Outcome,
    event_count: int,
    seed: int,
) -> ResamplingDesign:
    """Return the design `kind`, sized for `units`.

    Raises:
        InputError: If the cohort is too small or too large for `spec`.
    """
    if kind in ("bootstrap", "632plus"):
        return _build_bootstrap(kind, spec, units)
    if kind == "kfold":
        if isinstance(outcome, ClassOutcome):  # Rank metrics need every class in each fold.
            event_count = min(event_count, int(outcome.class_sizes.min()))
        return _build_k_fold(spec, units, event_count, seed)
    if kind == "loo":
        return _build_leave_one_out(spec, units, outcome)
    if study_design.centre is not None:
        return _build_leave_centre_out(study_design.centre, units)
    if (times := study_design.temporal_order) is not None:
        return _build_temporal_split(times, units, _resolve_train_size(spec, times.size, "patient"))
    return _build_random_splits(kind, spec, units, seed)


def _get_unit_noun(units: SamplingUnits) -> str:
    return "cluster" if units.is_clustered else "patient"


def _build_bootstrap(kind: DesignKind, spec: DesignSpec, units: SamplingUnits) -> ResamplingDesign:
    draw_count = spec.resolve_replicate_count(kind, 2)
    run_bootstrap = run_632_plus_bootstrap if kind == "632plus" else run_optimism_bootstrap
    return ResamplingDesign(
        kind=kind,
        run=partial(run_bootstrap, draw_count=draw_count),
        is_clustered=units.is_clustered,
        replicate_count=draw_count,
    )


def _build_k_fold(
    spec: DesignSpec, units: SamplingUnits, event_count: int, seed: int
) -> ResamplingDesign:
    if spec.fold_count is None:
        fold_count = min(max(event_count, 2), spec.max_default_fold_count, len(units))
    else:
        fold_count = parse_integer("folds", spec.fold_count, 2, len(units))
    if 2 * fold_count > (row_count := units.row_units.size):
        raise InputError(
            f"{format_count(row_count, 'row')} cannot fill {fold_count:,} folds with two each. "
            "Give fewer --folds, or pass --design loo."
        )
    repeat_count = spec.resolve_replicate_count("kfold", 1, max(_MAX_FITS // fold_count, 1))
    folds = RandomFolds.from_k_fold(units, fold_count, repeat_count, seed)
    return ResamplingDesign(
        kind="kfold",
        run=partial(cross_validate, folds=folds),
        is_clustered=units.is_clustered,
        replicate_count=repeat_count,
        fold_count=fold_count,
        training_proportion=1 - 1 / fold_count,
    )


def _build_leave_one_out(
    spec: DesignSpec, units: SamplingUnits, outcome: Outcome
) -> ResamplingDesign:
    if len(units) > _MAX_LEAVE_ONE_OUT_UNITS:
        raise InputError(
            f"--design loo takes at most {_MAX_LEAVE_ONE_OUT_UNITS:,} {_get_unit_noun(units)}s, "
            f"and there are {len(units):,}. Use --design kfold, which gives the same estimates "
            "at this size and is much faster."
        )
    pair_count = spec.resolve_replicate_count("loo", 2)
    if outcome.kind is OutcomeKind.CONTINUOUS:
        if spec.replicate_count is not None:
            raise InputError(
                "--replicates would have no effect: --design loo leaves out no pairs for a "
                "continuous outcome."
            )
        pair_count = 0
    return ResamplingDesign(
        kind="loo",
        run=partial(cross_validate, folds=FixedFolds(units.row_units), pair_count=pair_count),
        is_clustered=units.is_clustered,
        replicate_count=pair_count,
        has_class_sets=isinstance(outcome, ClassOutcome),
    )


def _build_leave_centre_out(centres: CategoricalArray, units: SamplingUnits) -> ResamplingDesign:
    codes, centre_count = centres.codes.astype(np.int64), len(centres.levels)
    if np.unique(units.row_units * centre_count + codes).size > len(units):
        raise InputError(
            "A patient or cluster has rows in more than one centre, so it would be in both the "
            "training and the test set. Keep each in one centre, or use another --design."
        )
    return ResamplingDesign(
        kind="centres",
        run=partial(cross_validate, folds=FixedFolds(codes)),
        is_clustered=units.is_clustered,
        fold_count=centre_count,
        training_proportion=1 - 1 / centre_count,
    )


def _build_temporal_split(
    times: FloatArray, units: SamplingUnits, train_size: int
) -> ResamplingDesign:
    """Split as near to `train_size` as is possible with each period on one side."""
    starts, earlier_counts = np.unique(np.sort(times), return_index=True)
    if starts.size < 2:
        raise InputError("--period has one value, so no patients are later than others.")
    is_training = times < starts[1 + int(np.abs(earlier_counts[1:] - train_size).argmin())]
    is_test = ~np.isin(units.row_units, units.row_units[is_training])
    if units.is_clustered and np.unique(units.row_units[is_test]).size < 2:
        raise InputError(
            "A temporal split tests only clusters that have no training rows, and there are fewer "
            "than two. Pass a smaller --train-size, or leave out --cluster."
        )
    folds = FixedFolds(np.select([is_training, is_test], [TRAINING_ONLY, 0], EXCLUDED))
    return ResamplingDesign(
        kind="temporal",
        run=partial(cross_validate, folds=folds),
        is_clustered=units.is_clustered,
        training_proportion=float(is_training.mean()),
        split_sizes=(int(is_training.sum()), int(is_test.sum())),
        excluded_row_count=int(np.count_nonzero(~(is_training | is_test))),
    )


def _build_random_splits(
    kind: DesignKind, spec: DesignSpec, units: SamplingUnits, seed: int
) -> ResamplingDesign:
    train_size = _resolve_train_size(spec, len(units), _get_unit_noun(units))
    split_count = 1 if kind == "split" else spec.resolve_replicate_count(kind, 1)
    folds = RandomFolds.from_splits(units, train_size, split_count, seed)
    return ResamplingDesign(
        kind=kind,
        run=partial(cross_validate, folds=folds),
        is_clustered=units.is_clustered,
        replicate_count=split_count,
        training_proportion=train_size / len(units),
        split_sizes=(train_size, len(units) - train_size),
    )


def _resolve_train_size(spec: DesignSpec, unit_count: int, noun: str) -> int:
    if spec.train_size > 1:
        return parse_integer("train_size", spec.train_size, 2, unit_count - 2)
    if not 2 <= (size := round(spec.train_size * unit_count)) <= unit_count - 2:
        raise InputError(
            f"Training on {size:,} of {format_count(unit_count, noun)} leaves too few on one "
            "side: both sets need at least two. Give another --train-size."
        )
    return size
