"""Runs the transportability analysis of a validation cohort, one horizon at a time."""

from dataclasses import dataclass
from functools import cached_property

from prognoval.analysis.evaluation.cohort_evaluation import (
    CohortEvaluation,
    build_samples,
    set_censoring_strata,
)
from prognoval.analysis.evaluation.performance import ModelPerformance
from prognoval.analysis.evaluation.spec import EvaluationSpec
from prognoval.analysis.transportability.case_mix import (
    CaseMixComparison,
    WeightedCohort,
    compare_case_mix,
)
from prognoval.analysis.transportability.changes import MetricChange, estimate_changes
from prognoval.analysis.transportability.claims import (
    check_claims,
    get_claims,
    list_data_estimates,
    match_claims,
)
from prognoval.analysis.transportability.development import (
    DevelopmentSpec,
    estimate_development_performance,
    load_development_cohort,
)
from prognoval.analysis.transportability.discrimination import (
    DiscriminationAnalysis,
    analyze_discrimination,
)
from prognoval.analysis.transportability.independence import assess_independence
from prognoval.analysis.transportability.index_distribution import (
    IndexComparison,
    PrognosticIndex,
    compare_index,
    estimate_sd_change,
)
from prognoval.analysis.transportability.joined_inputs import join_inputs, join_values
from prognoval.analysis.transportability.membership import estimate_membership_auc
from prognoval.analysis.transportability.questions import QuestionResults, analyze_questions
from prognoval.analysis.transportability.results import (
    HorizonTransportability,
    ModelSuitability,
    ModelTransportability,
    TransportabilitySummary,
)
from prognoval.analysis.transportability.suitability import (
    find_landmark_mismatch,
    has_unmodelled_competing_events,
)
from prognoval.core.arrays import FloatArray
from prognoval.core.cohort import Cohort
from prognoval.core.errors import InputError, try_estimate
from prognoval.core.estimate import DEVELOPMENT
from prognoval.models.metadata import PerformanceClaim
from prognoval.samples.censoring_choice import apply_strata, choose_censoring
from prognoval.samples.ranked_sample import RankedSample
from prognoval.samples.ranking import Ranking
from prognoval.stats.intervals import Interval, IntervalSettings


@dataclass(frozen=True, eq=False)
class _DevelopmentAtHorizon:
    """The development cohort with its censoring strata at `horizon`, and each model's sample."""

    horizon: float | None
    cohort: Cohort
    samples: list[RankedSample]


class TransportabilityAnalyzer:
    """Compares a validation with its models' files and, if there is one, the development cohort.

    Call `analyze_horizon` for each horizon of `spec`, and then `summarize`.

    Args:
        spec: The models and settings of the evaluation.
        cohort: The validation cohort, with every model's predictions.
        development_spec: The source of the development cohort, or None.

    Raises:
        InputError: If a claim or the development data are invalid, or a model's name is reserved.
    """

    def __init__(
        self, spec: EvaluationSpec, cohort: Cohort, development_spec: DevelopmentSpec | None
    ) -> None:
        self._spec, self._cohort = spec, cohort
        self._model_files = {
            model.name: model.model_file for model in spec.models.predictors if model.model_file
        }
        for model_file in self._model_files.values():
            check_claims(model_file)
        has_records = any(model_file.development for model_file in self._model_files.values())
        if DEVELOPMENT in spec.model_names and (development_spec or has_records):
            raise InputError(
                f'A model is called "{DEVELOPMENT}", which is reserved for the cohort that it is '
                "compared with. Give it another name."
            )
        self._development = (
            load_development_cohort(development_spec, spec) if development_spec else None
        )
        self._independence = assess_independence(
            spec.models, cohort, self._development.cohort if self._development else None
        )
        self._development_rankings: dict[str, Ranking] = {}
        self._latest_development: _DevelopmentAtHorizon | None = None
        self._matched_claims: set[tuple[str, PerformanceClaim]] = set()

    def get_development_samples(self, horizon: float | None) -> list[RankedSample]:
        """Return each model's sample at `horizon`, or none without a development cohort."""
        development = self._get_development(horizon)
        return development.samples if development else []

    def analyze_horizon(self, evaluation: CohortEvaluation) -> HorizonTransportability:
        """Return the results at the horizon of `evaluation`."""
        development = self._get_development(evaluation.horizon)
        settings = evaluation.interval_settings
        development_performances = []
        if development:
            development_performances = estimate_development_performance(
                evaluation, development.cohort, development.samples
            )
        is_full_report = self._spec.selection.is_full_report
        has_case_mix = is_full_report and evaluation.horizon == self._spec.horizons[0]
        models = []
        for index, performance in enumerate(evaluation.performances):
            counterpart = development_performances[index] if development else None
            changes = self._estimate_changes(performance, counterpart, settings)
            if not is_full_report:
                models.append(ModelTransportability(performance.target, changes))
                continue
            sample = development.samples[index] if development else None
            models.append(
                ModelTransportability(
                    performance.target,
                    changes,
                    self._compare_index(performance.target.sample, sample, settings)
                    if has_case_mix
                    else None,
                    self._analyze_discrimination(performance, sample, changes, settings),
                    self._analyze_questions(evaluation, index),
                )
            )
            evaluation.progress("Explaining", index + 1, len(evaluation.performances))
        return HorizonTransportability(
            models=tuple(models),
            case_mix=self._compare_case_mix(evaluation, development) if has_case_mix else None,
            is_full_report=is_full_report,
            has_stacked_imputations=self._cohort.design.imputation is not None,
        )

    def summarize(self) -> TransportabilitySummary:
        """Return the results over all horizons, including the claims that none of them matched."""
        suitability = tuple(
            ModelSuitability(
                model_name=name,
                time_unit=model.time_unit,
                has_unmodelled_competing_events=has_unmodelled_competing_events(
                    model, self._cohort
                ),
                landmark_mismatch=find_landmark_mismatch(model, self._cohort, self._spec.time_unit),
                unmatched_claims=tuple(
                    claim
                    for claim in get_claims(model)
                    if self._spec.selection.is_full_report
                    and (name, claim) not in self._matched_claims
                ),
            )
            for name, model in self._model_files.items()
        )
        return TransportabilitySummary(self._independence, self._development, suitability)

    def _get_development(self, horizon: float | None) -> _DevelopmentAtHorizon | None:
        """Return the development cohort at `horizon`. Only the latest horizon is cached."""
        if self._development is None:
            return None
        if self._latest_development is None or self._latest_development.horizon != horizon:
            cohort = self._development.cohort
            samples = build_samples(cohort, horizon, None, self._development_rankings)
            strata = choose_censoring(samples, cohort.design, self._spec.censoring_rule).strata
            self._latest_development = _DevelopmentAtHorizon(
                horizon, set_censoring_strata(cohort, strata), apply_strata(samples, strata)
            )
        return self._latest_development

    @cached_property
    def _linear_predictors(self) -> dict[str, FloatArray]:
        """The linear predictor of each model file in the validation cohort."""
        return {
            name: model.compute_linear_predictor(self._cohort.inputs[name])
            for name, model in self._model_files.items()
        }

    def _get_index(self, sample: RankedSample, cohort: Cohort) -> PrognosticIndex:
        """Return the index of the model of `sample`, whose rows are those of `cohort`."""
        name = _get_model_name(sample)
        if (model := self._model_files.get(name)) is None:
            return PrognosticIndex.from_predictions(sample)
        values = (
            self._linear_predictors[name]
            if cohort is self._cohort
            else model.compute_linear_predictor(cohort.inputs[name])
        )
        values = values.take(sample.ranking.order)
        return PrognosticIndex(
            sample, values, "points" if model.kind == "points" else "linear_predictor"
        )

    def _estimate_changes(
        self,
        validation: ModelPerformance,
        development: ModelPerformance | None,
        settings: IntervalSettings,
    ) -> tuple[MetricChange, ...]:
        estimates = [*list_data_estimates(development, validation.target)] if development else []
        name = _get_model_name(validation.target.sample)
        if model := self._model_files.get(name):
            matches = match_claims(model, validation, self._spec.time_unit, settings)
            self._matched_claims.update((name, claim) for claim in matches)
            estimates += matches.values()
        return estimate_changes(validation, estimates, settings)

    def _compare_case_mix(
        self, evaluation: CohortEvaluation, development: _DevelopmentAtHorizon | None
    ) -> CaseMixComparison:
        def attach_weights(cohort: Cohort, sample: RankedSample) -> WeightedCohort:
            return WeightedCohort(cohort, sample.to_cohort_order(sample.counts))

        return compare_case_mix(
            self._spec.models.predictors,
            attach_weights(self._cohort, evaluation.targets[0].sample),
            attach_weights(development.cohort, development.samples[0]) if development else None,
        )

    def _compare_index(
        self,
        sample: RankedSample,
        development_sample: RankedSample | None,
        settings: IntervalSettings,
    ) -> IndexComparison | None:
        if self._development and development_sample:
            index = self._get_index(sample, self._cohort)
            development_cohort = self._development.cohort
            development_index = self._get_index(development_sample, development_cohort)
            auc = self._estimate_membership_auc(
                development_index, index, development_cohort, settings
            )
            return compare_index(index, development_index, auc, settings)
        model = self._model_files.get(_get_model_name(sample))
        if model and model.development and model.development.index:
            index = self._get_index(sample, self._cohort)
            return compare_index(index, model.development, None, settings)
        return None

    def _estimate_membership_auc(
        self,
        development_index: PrognosticIndex,
        validation_index: PrognosticIndex,
        development: Cohort,
        settings: IntervalSettings,
    ) -> Interval | str:
        if self._independence.setting == "apparent":
            return "the cohorts share patients"
        name = _get_model_name(validation_index.sample)
        input_specs = [spec for spec in self._spec.models.input_requests if spec.model == name]
        inputs = join_inputs(input_specs, development, self._cohort)
        index = join_values(
            development_index.values_in_cohort_order, validation_index.values_in_cohort_order
        )
        assert index is not None
        return try_estimate(
            lambda: estimate_membership_auc(index, inputs, development, self._cohort, settings)
        )

    def _analyze_discrimination(
        self,
        performance: ModelPerformance,
        development_sample: RankedSample | None,
        changes: tuple[MetricChange, ...],
        settings: IntervalSettings,
    ) -> DiscriminationAnalysis | None:
        sample = performance.target.sample
        model = self._model_files.get(_get_model_name(sample))
        if not (development_sample or model):
            return None
        sd_change = None
        if not development_sample and model and model.development:
            index = self._get_index(sample, self._cohort)
            sd_change = estimate_sd_change(index, model.development, settings)
        is_logistic = (
            bool(model and model.kind == "logistic") or not sample.time_grid.is_time_to_event
        )
        return analyze_discrimination(
            performance, development_sample, changes, sd_change, settings, is_logistic=is_logistic
        )

    def _analyze_questions(
        self, evaluation: CohortEvaluation, position: int
    ) -> QuestionResults | None:
        name = _get_model_name(evaluation.targets[position].sample)
        if (model := self._model_files.get(name)) is None:
            return None
        inputs, index = self._cohort.inputs[name], self._linear_predictors[name]
        return analyze_questions(model, inputs, index, evaluation, position)


def _get_model_name(sample: RankedSample) -> str:
    return sample.ranking.prediction.model
