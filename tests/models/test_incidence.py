import numpy as np
import pytest

from prognoval.models import incidence
from prognoval.models.baseline import BaselineHazard
from prognoval.models.incidence import compute_cumulative_incidence


def make_two_cause_model(hazard, sd):
    rng = np.random.default_rng(0)
    baselines = [
        BaselineHazard(np.sort(rng.random(200)), rng.exponential(hazard / 200, 200).cumsum(), True)
        for _ in range(2)
    ]
    return np.tile(rng.normal(0, sd, (2, 1501)), 3), baselines


@pytest.mark.parametrize("time", [0.4, 1.0])
@pytest.mark.parametrize(("hazard", "sd"), [(1e-6, 1), (0.3, 1), (3, 5), (500, 0.1)])
def test_risks_are_the_product_limit_and_equal_patients_tie(hazard, sd, time):
    indices, baselines = make_two_cause_model(hazard, sd)
    actual = incidence.interpolate_incidence(list(indices.copy()), baselines, time)
    np.testing.assert_allclose(
        actual, compute_cumulative_incidence(list(indices), baselines, time), 1e-12
    )
    assert (actual.reshape(3, -1) == actual[:1501]).all()


def test_only_few_patients_need_exact_integration(monkeypatch):
    sizes = []

    def counted(indices, **options):
        sizes.append(indices[0].size)
        return compute_cumulative_incidence(indices, **options)

    monkeypatch.setattr(incidence, "compute_cumulative_incidence", counted)
    indices, baselines = make_two_cause_model(0.3, 1)
    incidence.interpolate_incidence(list(indices), baselines, 1.0)
    assert sum(sizes) < indices.shape[1] / 8
