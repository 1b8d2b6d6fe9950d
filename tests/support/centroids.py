"""A procedure simple enough to repeat by hand, for tests of the designs."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit

from prognoval.analysis.development.internal_validation import validate_procedure
from prognoval.commands.develop.options import DevelopOptions
from prognoval.config.internal_validation import parse_internal_validation
from prognoval.config.requirements import RunContext
from prognoval.core.cohort import Cohort
from prognoval.core.errors import NotEstimableError
from prognoval.core.outcome import EventOutcome
from prognoval.core.progress import ignore_progress
from prognoval.core.summaries import SourceSummary


@dataclass
class FixedRiskModel:
    risks: np.ndarray
    selected_terms: tuple = ()
    fit_warnings: tuple = ()

    def predict(self, rows, horizon):
        return self.risks if rows is None else self.risks[rows]


@dataclass
class CentroidProcedure:
    """Weighs each predictor by the difference between its means in cases and in controls."""

    x: np.ndarray
    y: np.ndarray
    required_rows: tuple = ()
    """It fails without any one of these."""
    training_counts: list = field(default_factory=list)
    is_custom_learner: bool = False
    name = "centroids"
    is_risk_model = True
    candidate_terms = ()
    candidate_parameter_count = None

    def compute_risks(self, counts):
        difference = np.average(self.x, 0, counts * self.y) - np.average(
            self.x, 0, counts * ~self.y
        )
        prevalence = np.average(self.y, weights=counts)
        return expit(np.log(prevalence / (1 - prevalence)) + self.x @ difference)

    def fit(self, counts, seed):
        self.training_counts.append(counts)
        if not counts[list(self.required_rows)].all():
            raise NotEstimableError("a needed row is absent")
        return FixedRiskModel(self.compute_risks(counts))


def make_centroid_procedure(patients, predictors=3, effect=0.8, seed=0, **attributes):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((patients, predictors))
    return CentroidProcedure(x, rng.random(patients) < expit(effect * x[:, 0] - 0.5), **attributes)


def run_internal_validation(procedure, progress=ignore_progress, **options):
    outcome = EventOutcome(procedure.y.astype(np.int8))
    # A slow machine would send work to processes, which cannot import or update a test's objects.
    spec = parse_internal_validation(DevelopOptions(outcome="y", jobs=1, **options), RunContext())
    cohort = Cohort(outcome, (), SourceSummary("made up", procedure.y.size))
    return validate_procedure(spec, cohort, procedure, progress)


def get_corrected_row(validation, name, threshold=None):
    return validation.horizons[0].corrected.estimates[name, threshold]


def compute_pairwise_auc(risks, y):
    return (np.sign(risks[y][:, None] - risks[~y]).mean() + 1) / 2
