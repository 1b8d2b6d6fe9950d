import numpy as np

import prognoval as pv
from prognoval.analysis.meta_analysis.pooling import pool_estimates
from prognoval.core.estimate import Estimate
from prognoval.reporting.sections.meta_analysis.section import build_pooled_section
from prognoval.stats.intervals import IntervalSettings


def test_a_report_on_a_million_patients_is_under_2_mb(tmp_path):
    random = np.random.default_rng(0)
    risk = random.beta(2, 8, 1_000_000)
    data = {"risk": risk, "died": random.random(risk.size) < risk}
    paths = tmp_path / "report.html", tmp_path / "results.json"
    pv.validate(data, outcome="died", risk="risk").save(*paths)
    assert max(path.stat().st_size for path in paths) < 2_000_000


def test_forest_plots_do_not_grow_with_models_times_centres():
    def forests(models):
        rows = [
            (str(centre), Estimate(measure=name, model=str(model), estimate=0.7, se=0.02, n=500))
            for model in range(models)
            for centre in range(100)
            for name in ("auc", "observed_risk", "mean_risk")
        ]
        return len(build_pooled_section(pool_estimates(rows, IntervalSettings(0.95))).plots)

    assert [forests(models) for models in (1, 3, 7, 8)] == [3, 6, 7, 1]
