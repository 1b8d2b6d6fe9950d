"""Agreement between assays, against brute force."""

import math
from itertools import combinations

import numpy as np
import pytest
from scipy import stats
from support.assertions import collect_numbers, get_finding_codes

import prognoval as pv


def compare_assays(old, new, **options):
    return pv.marker.assay({"a": old, "b": new}, marker="a", new="b", **options)


def draw_paired_samples(sample_count, seed, slope=1.3):
    rng = np.random.default_rng(seed)
    true_values = rng.normal(20, 5, sample_count)
    return true_values + rng.normal(size=sample_count), 3 + slope * true_values + rng.normal(
        size=sample_count
    )


def compute_brute_force_slope(old, new):
    """Return the slope and its limits by the rules of Passing and Bablok's paper."""
    slopes = []
    for (x, y), (other_x, other_y) in combinations(zip(old, new, strict=True), 2):
        dx, dy = round(other_x - x, 9), round(other_y - y, 9)
        if dy != -dx:
            slopes.append(dy / dx if dx else math.copysign(math.inf, dy))
    slopes.sort()
    count, shift, sample_count = len(slopes), sum(slope < -1 for slope in slopes), len(old)
    median_slope = (slopes[(count - 1) // 2 + shift] + slopes[count // 2 + shift]) / 2
    margin = stats.norm.ppf(0.975) * math.sqrt(
        sample_count * (sample_count - 1) * (2 * sample_count + 5) / 18
    )
    lower_rank = round((count - margin) / 2)
    return median_slope, slopes[lower_rank - 1 + shift], slopes[count - lower_rank + shift]


@pytest.mark.parametrize("decimals", [0, 1, 6])
@pytest.mark.parametrize(("sample_count", "unit"), [(15, 1), (62, 1), (151, 1), (80, 1000)])
def test_passing_bablok_matches_the_list_of_all_slopes(sample_count, unit, decimals):
    old, new = draw_paired_samples(sample_count, sample_count)
    old, new = old.round(decimals), (new * unit).round(decimals)
    result, expected = (
        compare_assays(old, new),
        compute_brute_force_slope(old.tolist(), new.tolist()),
    )
    slope = result["passing_bablok_slope"]
    assert (slope.estimate, slope.lower, slope.upper) == pytest.approx(expected, rel=1e-8)
    intercept = np.median(new - expected[0] * old)
    assert result["passing_bablok_intercept"].estimate == pytest.approx(intercept, abs=1e-7 * unit)


def test_passing_bablok_is_bounded_in_large_samples():
    slope = compare_assays(*draw_paired_samples(200_000, 1, slope=1))["passing_bablok_slope"]
    assert slope.lower < 1 < slope.upper < slope.lower + 0.02
    assert "20,000" in slope.note


def fit_deming_by_svd(old, new, ratio):
    """Deming's line is the first principal axis, once both errors are the same size."""
    scaled = np.array([old - old.mean(), (new - new.mean()) / math.sqrt(ratio)])
    dx, dy = np.linalg.svd(scaled, full_matrices=False)[0][:, 0]
    slope = dy / dx * math.sqrt(ratio)
    return new.mean() - slope * old.mean(), slope


@pytest.mark.parametrize("ratio", [1, 4, 0.1])
def test_deming_line_and_jackknife_match_the_svd(ratio):
    old, new = draw_paired_samples(40, 2)
    result = compare_assays(old, new, error_ratio=ratio)
    jackknife_fits = np.array(
        [fit_deming_by_svd(np.delete(old, k), np.delete(new, k), ratio) for k in range(40)]
    )
    rows = result["deming_intercept"], result["deming_slope"]
    assert [row.estimate for row in rows] == pytest.approx(fit_deming_by_svd(old, new, ratio))
    assert [row.se for row in rows] == pytest.approx(jackknife_fits.std(axis=0) * math.sqrt(39))


def test_bias_limits_and_concordance_match_their_formulas():
    old, new = draw_paired_samples(50, 3)
    result, differences = compare_assays(old, new), new - old
    bias = result["bias"]
    assert (bias.lower, bias.upper) == pytest.approx(
        stats.ttest_rel(new, old).confidence_interval()
    )
    upper, margin = (
        result["upper_limit_of_agreement"],
        stats.norm.ppf(0.975) * differences.std(ddof=1),
    )
    assert upper.estimate == pytest.approx(differences.mean() + margin)
    assert result["lower_limit_of_agreement"].estimate == pytest.approx(differences.mean() - margin)
    expected_limits = stats.nct.ppf([0.025, 0.975], 49, stats.norm.ppf(0.975) * math.sqrt(50))
    expected_limits = differences.mean() + expected_limits * differences.std(ddof=1) / math.sqrt(50)
    assert (upper.lower, upper.upper) == pytest.approx(expected_limits)
    independent_mean_square = np.mean((new[:, None] - old) ** 2)
    expected_concordance = 1 - np.mean(differences**2) / independent_mean_square
    assert result["concordance_correlation"].estimate == pytest.approx(expected_concordance)
    assert "assays_differ" in get_finding_codes(result)


def test_identical_assays_agree():
    old, _ = draw_paired_samples(50, 4)
    result = compare_assays(old, old.copy())
    assert result["passing_bablok_slope"].estimate == 1
    assert result["concordance_correlation"].estimate == pytest.approx(1)
    assert not get_finding_codes(result)


def test_reversed_assays_have_no_line():
    result = compare_assays(*draw_paired_samples(50, 5, slope=-0.5))
    assert result["deming_slope"].reason
    assert result["passing_bablok_slope"].reason


def test_results_are_invariant_to_row_order():
    old, new = (values.round() for values in draw_paired_samples(90, 6))
    assert collect_numbers(compare_assays(old[::-1], new[::-1])) == pytest.approx(
        collect_numbers(compare_assays(old, new))
    )


def test_figures_show_no_single_sample():
    old, new = draw_paired_samples(45, 7)
    for plot in compare_assays(old, new).study.plots:
        plotted_values = np.array(
            [value for series in plot.figure.series for value in (*series.x, *series.y)]
        )
        sample_values = np.concatenate([old, new, new - old, (old + new) / 2])
        assert np.abs(plotted_values[:, None] - sample_values).min() > 5e-5
        assert len(plot.figure.series[-1].x) == 4


def test_row_of_totals_is_rejected():
    old = np.arange(1.0, 21)
    pairs = {"old": np.append(old, 210), "new": np.append(2 * old, 420)}
    with pytest.raises(pv.InputError, match=r"row 21 .* totals"):
        pv.marker.assay(pairs, marker="old", new="new")
