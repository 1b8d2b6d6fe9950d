"""The ratio of the calibration slope in complete patients to that in imputed patients.

A resampling design tests rows in which each missing value is averaged over. That hides part of the
error in an incomplete predictor's coefficient, and part of its signal. A saved model is given every
value.
"""

from functools import partial

import numpy as np

from prognoval.analysis.development.results import InternalValidationResult
from prognoval.core.arrays import FloatArray
from prognoval.core.errors import NotEstimableError
from prognoval.core.progress import ProgressCallback
from prognoval.procedures.design_matrix import DesignMatrix
from prognoval.procedures.fitted_regression import FittedRegression
from prognoval.procedures.regression import RegressionProcedure
from prognoval.resampling.fitting import derive_seed
from prognoval.resampling.replicates import ReplicateValue, run_replicates
from prognoval.resampling.splits import SamplingUnits
from prognoval.stats.regression import Regression

_MAX_REPLICATES = 100


def estimate_slope_ratio(validation: InternalValidationResult, progress: ProgressCallback) -> float:
    """Return the final model's expected slope in complete patients, over that in filled ones.

    Each bootstrap model is tested on the whole cohort twice: as the final model imputed it, and
    with its missing values filled without the outcome. The result is 1 if the final model has no
    terms, or if the bootstrap models show no signal in the filled rows.
    """
    procedure, final, cohort = validation.procedure, validation.final_model, validation.cohort
    assert isinstance(procedure, RegressionProcedure)
    assert isinstance(final, FittedRegression)
    row_count, seed = cohort.outcome.row_count, validation.settings.seed
    # Imputation has already put the rows in an order that does not depend on the table's.
    sort_keys = [np.arange(row_count, dtype=np.float64)]
    units = SamplingUnits.from_outcome(cohort.outcome, [None], sort_keys, cohort.design.cluster)
    design = validation.design
    (replicates,) = run_replicates(
        partial(_run_replicate, procedure, final, units, seed),
        [(2,)],
        min(design.replicate_count, _MAX_REPLICATES) if design.is_bootstrap else _MAX_REPLICATES,
        row_count=row_count,
        worker_count=validation.spec.worker_count,
        progress=progress,
    )
    totals, apparent = replicates.successful_values.sum(axis=0), _compute_slopes(final, final)
    if isinstance(apparent, str) or totals[1] <= 0:
        return 1.0
    complete, filled = totals / apparent
    return float(complete / filled)


def _run_replicate(
    procedure: RegressionProcedure,
    final: FittedRegression,
    units: SamplingUnits,
    seed: int,
    draw_index: int,
) -> list[ReplicateValue]:
    try:
        model = procedure.fit(units.draw_counts(seed, draw_index), derive_seed(seed, draw_index))
    except NotEstimableError as failure:
        return [str(failure)]
    return [_compute_slopes(model, final)]


def _compute_slopes(model: FittedRegression, final: FittedRegression) -> FloatArray | str:
    """Return the slopes of `model`'s index in `final`'s imputed rows, and in its own filled rows.

    If there are none, return the reason.
    """
    equation, stack, final_stack = model.equations[0], model.context.stack, final.context.stack
    assert stack
    assert final_stack
    if not equation.coefficients.any():
        return "the model has no terms"
    widths = np.diff(equation.design.starts).tolist()
    imputed = DesignMatrix.from_nodes(equation.design.nodes, widths, final_stack.inputs)
    filled = stack.average_fills(equation.term_sum.T, final_stack.cohort_rows).T
    slopes = []
    for indices in map(np.atleast_2d, (equation.coefficients.T @ imputed.matrix, filled)):
        columns = np.arange(len(indices))
        regression = Regression.from_matrix(final.equations[0].likelihood, indices, columns)
        try:
            solution = regression.solve(regression.varying_columns)
        except NotEstimableError as failure:
            return str(failure)
        if solution.columns.size < columns.size:
            return "the index is constant"
        # A multinomial model has a slope for each index in each equation.
        slopes.append(np.atleast_2d(solution.slopes).diagonal().mean())
    return np.array(slopes)
