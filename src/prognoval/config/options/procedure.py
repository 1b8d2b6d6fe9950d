"""Options that define how a model is built, and how that procedure is validated internally."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

from prognoval.config.options.analysis import (
    MAX_REPLICATES,
    AnalysisOptions,
    CalibrationCurveOptions,
    InputMapOptions,
    MethodOptions,
    ModelOutputPath,
    SingleModelOptions,
)
from prognoval.config.options.cohort import (
    DateOptions,
    ImputingOptions,
    LandmarkOptions,
    SelectionOptions,
    WeightOptions,
)
from prognoval.config.options.declaration import Option, Options, option, option_group
from prognoval.config.options.value_types import (
    Choice,
    FilePath,
    Integer,
    ModelSource,
    OneOrMany,
    Probability,
    PythonObject,
    RawNumber,
    Real,
    Repeated,
    ScalarType,
    Switch,
    Text,
)
from prognoval.core.option_types import DesignKind, LearnerOutput, RegressionKind, SelectionMethod
from prognoval.terms.limits import MAX_TERMS

DEFAULT_REPLICATES = frozendict(
    {"bootstrap": 500, "632plus": 500, "kfold": 10, "random": 100, "loo": 1_000}
)
"""By design: draws, repeats of k-fold, random splits, or left-out pairs."""
DEFAULT_TRAINING_PROPORTIONS = frozendict(random=0.8, split=2 / 3, temporal=2 / 3)

type SelectionCriterion = Literal["aic", "bic", "p"]
type PenaltyKind = Literal["ridge", "lasso", "elastic"]
type RevisionKind = Literal["closed", "intercept", "baseline", "slope", "all"]


class Screening(ScalarType[int | float]):
    """A P value as a float below 1, or a number of terms as an int."""

    def parse_item(self, option_name: str, item: object) -> int | float:
        value = Real().parse_item(option_name, item)
        return value if 0 < value < 1 else Integer(1, MAX_TERMS).parse_item(option_name, item)


class TrainingSize(ScalarType[int | float]):
    """A proportion as a float below 1, or a number of patients as an int."""

    def parse_item(self, option_name: str, item: object) -> int | float:
        is_count = Real().parse_item(option_name, item) > 1
        return (Integer(2, None) if is_count else Probability()).parse_item(option_name, item)


@option_group
class ProcedureOptions(Options):
    """How a model is built."""

    predictors: Option[OneOrMany[str], tuple[str, ...]] = option(
        Repeated(Text(), MAX_TERMS),
        "Procedure",
        "An R formula: age*sex + factor(grade) + rcs(nodes, 4).",
        "TERMS",
    )
    predictors_like: Option[OneOrMany[str], tuple[str, ...]] = option(
        Repeated(Text()), "Procedure", "Every column whose name matches, such as g*.", "PATTERN"
    )
    categories: Option[OneOrMany[str], tuple[str, ...]] = option(
        Repeated(Text(), MAX_TERMS),
        "Procedure",
        "A column of codes that are levels, as text always is.",
        "COL",
    )
    regression: Option[RegressionKind, RegressionKind | None] = option(
        Choice(RegressionKind),
        "Procedure",
        "weibull, fine_gray for competing events, or multinomial for ordered classes.",
        "KIND",
        default_description="the outcome decides",
    )
    screen: Option[RawNumber, int | float | None] = option(
        Screening(), "Procedure", "Keep the K terms that do best alone. Below 1, a P value.", "K"
    )
    select: Option[SelectionMethod, SelectionMethod | None] = option(
        Choice(SelectionMethod),
        "Procedure",
        "Choose terms: backward, forward or subsets.",
        "METHOD",
    )
    criterion: Option[SelectionCriterion, SelectionCriterion] = option(
        Choice(SelectionCriterion),
        "Procedure",
        "The selection criterion: aic, bic or p.",
        "NAME",
        default="aic",
    )
    p_value: Option[RawNumber, float] = option(
        Probability(), "Procedure", "Select terms with a P value below this.", "P", default=0.05
    )
    force: Option[OneOrMany[str], tuple[str, ...]] = option(
        Repeated(Text(), MAX_TERMS),
        "Procedure",
        "Terms that are never dropped or penalised.",
        "TERMS",
    )
    cutpoints: Option[OneOrMany[str], tuple[str, ...]] = option(
        Repeated(Text(), MAX_TERMS),
        "Procedure",
        "Split these terms, or all, at their best cutpoints.",
        "TERMS",
    )
    cut_last: Option[bool, bool] = option(
        Switch(), "Procedure", "Find cutpoints after selection, not before."
    )
    penalty: Option[PenaltyKind, PenaltyKind | None] = option(
        Choice(PenaltyKind),
        "Procedure",
        "ridge, lasso or elastic, tuned by inner cross-validation.",
        "KIND",
    )
    strength: Option[RawNumber, float | None] = option(
        Real(1e-12, 1e12, is_closed=True),
        "Procedure",
        "A fixed penalty, as glmnet's lambda.",
        "LAMBDA",
    )
    l1_ratio: Option[RawNumber, float] = option(
        Probability(), "Procedure", "The lasso's weight in the elastic net.", "P", default=0.5
    )
    inner_folds: Option[RawNumber, int] = option(
        Integer(2, 20), "Procedure", "Folds for tuning the penalty.", "K", default=5
    )
    firth: Option[bool, bool] = option(
        Switch(), "Procedure", "Firth's correction, for few events or separation."
    )
    empirical_bayes: Option[str, str | None] = option(
        Text(), "Procedure", "Shrink this category's levels towards their mean.", "COL"
    )
    learner: Option[object, object] = option(
        PythonObject(),
        "Procedure",
        "Your own unfitted estimator, or training function.",
        "MODULE:NAME",
    )
    learner_gives: Option[LearnerOutput, LearnerOutput | None] = option(
        Choice(LearnerOutput), "Procedure", "score, if its predictions only rank patients.", "KIND"
    )


@option_group
class RevisionOptions(SingleModelOptions, InputMapOptions):
    """How a published model is revised."""

    model: Option[object, object] = option(
        ModelSource(), "Models", "The model file to update.", "FILE"
    )
    revision: Option[RevisionKind, RevisionKind] = option(
        Choice(RevisionKind),
        "Procedure",
        "intercept (or baseline), slope or all.",
        "KIND",
        default="closed",
        default_description="a closed test",
    )
    add: Option[OneOrMany[str], tuple[str, ...]] = option(
        Repeated(Text(), MAX_TERMS), "Procedure", "New predictors, as terms.", "TERMS"
    )
    categories: Option[OneOrMany[str], tuple[str, ...]] = option(
        Repeated(Text(), MAX_TERMS), "Procedure", "An added column of codes that are levels.", "COL"
    )
    p_value: Option[RawNumber, float] = option(
        Probability(), "Procedure", "The level of the closed test.", "P", default=0.05
    )


@option_group
class DesignOptions(AnalysisOptions, CalibrationCurveOptions):
    """How a procedure is validated internally."""

    design: Option[DesignKind, DesignKind | None] = option(
        Choice(DesignKind),
        "Design",
        "bootstrap, 632plus, kfold, loo, random, split, temporal or centres.",
        "KIND",
        default_description="bootstrap where it is safe, else kfold",
    )
    replicates: Option[RawNumber, int | None] = option(
        Integer(1, MAX_REPLICATES),
        "Design",
        f"Draws ({DEFAULT_REPLICATES['bootstrap']}), repeats of k-fold "
        f"({DEFAULT_REPLICATES['kfold']}), random splits ({DEFAULT_REPLICATES['random']}) "
        f"or loo's pairs ({DEFAULT_REPLICATES['loo']:,}).",
        "N",
    )
    bootstrap: Option[RawNumber, int | None] = option(
        Integer(2, MAX_REPLICATES), "Design", "Short for --design bootstrap --replicates B.", "B"
    )
    folds: Option[RawNumber, int] = option(
        Integer(2, None), "Design", "Folds of k-fold.", "K", default=10
    )
    train_size: Option[RawNumber, int | float | None] = option(
        TrainingSize(), "Design", "Patients to train on in a split, or their proportion.", "N"
    )
    period: Option[str, str | None] = option(
        Text(), "Design", "For a temporal split: column of years or dates.", "COL"
    )
    centre: Option[str, str | None] = option(
        Text(), "Design", "Leave out each of these hospitals or studies in turn.", "COL"
    )
    jobs: Option[RawNumber, int | None] = replace(MethodOptions.jobs, group="Design")
    scheduler: Option[str, str | None] = option(
        Text(), "Design", "Send the resamples to this Dask scheduler.", "ADDRESS"
    )
    save_model: Option[FilePath, Path | None] = option(
        ModelOutputPath(), "Output", "Write the final model as .toml.", "FILE"
    )


@option_group
class TrainingOptions(
    SelectionOptions, WeightOptions, DateOptions, LandmarkOptions, ImputingOptions
):
    """The cohort that a model is built from."""

    imputations: Option[RawNumber, int] = replace(ImputingOptions.imputations, default=10)
