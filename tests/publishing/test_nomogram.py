import math
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image
from support.published_models import (
    EXAMPLES,
    FORMAT_2_MODELS,
    MODELS_DIRECTORY,
    list_patient_rows,
    predict_risks,
    simulate_patients,
    write_model,
)

import prognoval as pv
from prognoval.publishing.nomogram.geometry import ValueRange


def contains_value(tick_value, value):
    if value is None or isinstance(value, str):
        return tick_value == value or (value is None and tick_value is math.nan)
    if not isinstance(tick_value, ValueRange):
        return tick_value == value
    above = value > tick_value.low or (value == tick_value.low and tick_value.includes_low)
    return above and (
        value < tick_value.high or (value == tick_value.high and tick_value.includes_high)
    )


def read_axis(axis, value):
    """As a reader would: at a mark if there is one, and otherwise between two ticks."""
    for segment in axis.segments:
        for tick in segment.ticks:
            is_open_end = segment.is_continuous and tick.label.startswith(("<", ">"))
            if any(contains_value(tick_value, value) for tick_value in tick.values[is_open_end:]):
                return tick.position
    for segment in (segment for segment in axis.segments if segment.is_continuous):
        values = [tick.values[0] for tick in segment.ticks]
        if values[0] < value < values[-1]:
            return np.interp(value, values, [tick.position for tick in segment.ticks])
    raise AssertionError(f"{value} is not on the axis for {axis.input}")


def read_total(panel, patient):
    applicable_axes = [
        a for a in panel.axes if all(patient[name] == v for name, v in a.conditions.items())
    ]
    return panel.initial_total + sum(
        read_axis(axis, patient[axis.input]) for axis in applicable_axes
    )


def read_segments(segments, total):
    ticks = [tick for segment in segments for tick in segment.ticks]
    ends = sorted(
        (t.position + side * t.half_width, t.values[0]) for t in ticks for side in (-1, 1)
    )
    return np.interp(total, *zip(*ends, strict=True))


def read_risks(nomogram, patient):
    total, *competing = (read_total(panel, patient) for panel in nomogram.panels)
    assert nomogram.totals.low - 1e-6 <= total <= nomogram.totals.high + 1e-6
    axes = [a for a in nomogram.risks if a.conditions.items() <= patient.items()]
    if not competing:
        return [read_segments(axis.segments, total) for axis in axes]
    return [
        np.interp(
            *competing, axis.competing_totals, [read_segments([s], total) for s in axis.segments]
        )
        for axis in axes
    ]


def compute_reading_error(path, horizons=(), count=1500):
    model, nomogram = pv.load_model(path), pv.publish(path, horizon=horizons).nomogram
    patients = simulate_patients(model, count)
    read = np.array([read_risks(nomogram, patient) for patient in list_patient_rows(patients)])
    return np.abs(read - predict_risks(model, patients, horizons)).max(), nomogram


def list_labels(segment):
    return [tick.label for tick in segment.ticks if tick.label]


def assert_legible(figure):
    figure.set_dpi(300)
    renderer = FigureCanvasAgg(figure).get_renderer()
    boxes = [(text.get_text(), text.get_window_extent(renderer)) for text in figure.axes[0].texts]
    assert [
        (a, b)
        for (a, first_box), (b, second_box) in combinations(boxes, 2)
        if first_box.overlaps(second_box)
    ] == []
    page = figure.bbox
    assert all(page.contains(*box.min) and page.contains(*box.max) for _, box in boxes)


@pytest.mark.parametrize("name", EXAMPLES)
def test_risks_read_between_ticks_agree_with_predict(name):
    worst, nomogram = compute_reading_error(*EXAMPLES[name])
    assert worst <= 0.01
    assert worst <= nomogram.error + 1e-4 <= 0.01


@pytest.mark.parametrize("name", EXAMPLES)
def test_labels_say_their_values_and_never_overlap(name):
    path, horizons = EXAMPLES[name]
    publication = pv.publish(path, horizon=horizons)
    assert_legible(publication.plot())
    nomogram = publication.nomogram
    axes = [(axis, 1) for panel in nomogram.panels for axis in panel.axes]
    for axis, factor in axes + [(axis, 100) for axis in nomogram.risks]:
        for tick in (t for s in axis.segments if s.is_continuous for t in s.ticks[1:-1] if t.label):
            printed = float(tick.label.replace("\N{MINUS SIGN}", "-").removesuffix("%"))
            assert printed == pytest.approx(factor * tick.values[0], rel=1e-9)


def is_in_stratum(patient, label):
    is_male, is_missing = patient.get("sex") == "M", patient.get("marker") is None
    conditions = {"Women": not is_male, "is_male": is_male, "": True}
    conditions |= {"sex == 'F'": not is_male, "sex == 'M'": is_male}
    return (conditions | {"is_missing(marker)": is_missing}).get(label, not is_missing)


UNDRAWABLE = {
    "gompertz_age": 'still depends on "age"',
    "piecewise_age": "hazard ratios change over time",
    "multinomial": "separate total for every class",
}


@pytest.mark.parametrize("name", sorted(FORMAT_2_MODELS.keys() - UNDRAWABLE.keys()))
def test_the_nomogram_of_each_stratum_agrees_with_predict(name):
    model = pv.load_model(FORMAT_2_MODELS[name])
    options = {"horizon": 10, "time_unit": "years"} if model.time_unit else {}
    patients, publication = simulate_patients(model, 100), pv.publish(model, **options)
    table = pv.predict(patients, model=model, **options)
    expected = np.column_stack([table[c] for c in table if c not in (*patients, "risk_group")])
    if name == "ordinal":
        expected = 1 - np.cumsum(expected, axis=1)[:, :-1]
    for patient, risks in zip(list_patient_rows(patients), expected, strict=True):
        [nomogram] = (n for n in publication.nomograms if is_in_stratum(patient, n.stratum))
        assert nomogram.error <= 0.01
        tolerance = 0.01 if name == "linear" else nomogram.error + 1e-4
        assert read_risks(nomogram, patient) == pytest.approx(risks, abs=tolerance)
    if name in ("stratified", "linear"):
        assert_legible(publication.plot())


@pytest.mark.parametrize(("name", "reason"), UNDRAWABLE.items())
def test_a_risk_that_no_total_determines_has_no_nomogram(name, reason):
    publication = pv.publish(FORMAT_2_MODELS[name], horizon=() if name == "multinomial" else 5)
    with pytest.raises(pv.InputError, match=reason):
        publication.plot()


def test_points_worked_by_hand(tmp_path):
    # Age spans 0.05 * 40 = 2, so a point is 0.02. The risk is a half at an index of 0: 100 points.
    inputs = 'age.range = [40, 80]\nsex.levels = ["f", "m"]'
    terms = "age = 0.05\n\"sex == 'm'\" = -0.5"
    path = write_model(tmp_path, terms, inputs, 'kind = "logistic"\nintercept = -3.5')
    nomogram = pv.publish(path).nomogram
    age, sex = nomogram.panels[0].axes
    assert [read_axis(age, value) for value in (40, 60, 80)] == pytest.approx([0, 50, 100])
    assert [read_axis(sex, level) for level in "fm"] == pytest.approx([25, 0])
    half = next(tick for tick in nomogram.risks[0].segments[0].ticks if tick.label == "50%")
    assert half.position == pytest.approx(100, abs=0.01)


def test_the_drawing_puts_each_tick_where_the_geometry_does():
    publication = pv.publish(MODELS_DIRECTORY / "logistic.toml")
    lines = next(c for c in publication.plot().axes[0].collections if c.get_gid() == "line")
    ruler, *tick_lines = lines.get_segments()
    (left, _), (right, _) = ruler
    drawn_positions = np.array(
        [(a[0] - left) / (right - left) for a, b in tick_lines if a[0] == b[0]]
    )
    nomogram = publication.nomogram
    axes = [(axis, 100) for axis in nomogram.panels[0].axes]
    for axis, length in [*axes, (nomogram.risks[0], nomogram.totals.high)]:
        for tick in (tick for segment in axis.segments for tick in segment.ticks):
            assert np.abs(drawn_positions - tick.position / length).min() < 1e-9


def test_shapes_of_effect():
    axes = pv.publish(MODELS_DIRECTORY / "logistic.toml").nomogram.panels[0].axes
    by_input = {axis.input: axis for axis in axes}
    assert [dict(axis.conditions) for axis in axes if axis.input == "age"] == [
        {"sex": "female"},
        {"sex": "male"},
    ]
    assert "sex" not in by_input
    assert [segment.caption for segment in by_input["sbp"].segments] == ["70 to 135", "135 to 220"]
    pulse = list_labels(*by_input["pulse"].segments)
    assert (pulse[0], pulse[-1]) == ("≤60", "≥110")
    assert [list_labels(segment)[0] for segment in by_input["packs"].segments] == [">0", "0"]
    assert sorted(list_labels(*by_input["grade"].segments)) == ["1", "2 or 3"]


def test_a_score_keeps_its_own_points():
    nomogram = pv.publish(MODELS_DIRECTORY / "points.toml").nomogram
    (panel,) = nomogram.panels
    marks = {t.label: t.position for a in panel.axes for s in a.segments for t in s.ticks}
    assert marks == {"<65": 0, "65 to <75": 1, "≥75": 2, "0": 0, "1": 2, "female": -1, "male": 0}
    assert "Add up the points, starting from 1." in nomogram.notes


def test_a_score_without_risks_has_no_risk_axis():
    nomogram = pv.publish(MODELS_DIRECTORY / "score.toml").nomogram
    assert nomogram.risks == ()
    assert read_total(nomogram.panels[0], {"walks": 1, "albumin": 35}) == pytest.approx(0.1)
    assert "A lower total means a higher risk" in " ".join(nomogram.notes)


@pytest.mark.parametrize(
    ("term", "ends"),
    [
        ('"x * (x > 3.3)" = 0.3', [0, 10]),
        ('"log(x) > 1" = 1\nx = 0.1', [0.5, 10]),
        ('"x / 3 >= 1" = 1\n"x in (5, 7)" = 0.5', [0, 10]),
        ('"x^3 - 12 * x" = 0.05', [-5, 5]),
        ('"log(x + 1)" = 0.4', [0, 1e5]),
        ("x = 3000", [0.0001, 0.0009]),
        ("x = 0.1", [-3.7, 41.3]),
        ('"(x > 1030.25) * (x - 1029)" = 0.1', [1000.5, 1050]),
        ("x = 1e-6", [0, 1]),
        ("x = 0.5", [0, 60]),
        ('"1 / x" = 2', [0.5, 100]),
    ],
)
def test_discontinuous_and_non_monotone_effects(tmp_path, term, ends):
    path = write_model(tmp_path, term, f"x.range = {ends}")
    assert compute_reading_error(path, count=400)[0] <= 0.01
    assert_legible(pv.publish(path).plot())


def test_many_long_levels_do_not_overlap(tmp_path):
    levels = [f"Hospital number {number} of the region" for number in range(25)]
    terms = "\n".join(
        f"\"site == '{level_name}'\" = {0.001 * i**2}" for i, level_name in enumerate(levels)
    )
    inputs = f'site = {{ label = "{"A long name $x_1$ " * 6}", levels = {levels} }}'
    path = write_model(tmp_path, terms, inputs)
    assert_legible(pv.publish(path).plot())
    assert compute_reading_error(path, count=200)[0] <= 0.01


def test_a_nomogram_that_cannot_be_read_closely_says_so(tmp_path):
    path = write_model(tmp_path, '"x^0.1" = 4', "x.range = [0, 1]")
    nomogram, values = pv.publish(path).nomogram, np.geomspace(1e-14, 1, 50)
    read = [read_risks(nomogram, {"x": value})[0] for value in values]
    assert 0.01 < np.abs(read - 1 / (1 + np.exp(2 - 4 * values**0.1))).max() <= nomogram.error
    assert any(note.startswith("Caution") for note in nomogram.notes)
    assert "can be off by" in " ".join(repr(pv.publish(path)).split())


@pytest.mark.parametrize(
    ("terms", "inputs", "message"),
    [
        ("x = 1", "", r'none for "x".*range = \[lowest, highest\]'),
        ("x = 1", "x.range = [0, inf]", "two finite ends"),
        ('"x / y^2" = 1', "x.range = [1, 2]\ny.range = [1, 2]", 'joins "x" and "y".*of its own'),
        ('"log(x)" = 1', "x.range = [0, 5]", 'no finite value where "x" is 0'),
        ('"1 / (x - 2.345)" = 1', "x.range = [0, 5]", 'no finite value where "x" is 2.345'),
        ("x = 0", "x.range = [0, 5]", "No input changes"),
        ('"x * y" = 1', f"x.range = [0, 5]\ny.levels = {[*range(61)]}", "61 axes"),
    ],
)
def test_an_undrawable_model_is_rejected_and_the_calculator_suggested(
    tmp_path, terms, inputs, message
):
    path = write_model(tmp_path, terms, inputs)
    with pytest.raises(pv.InputError, match=f"{message}.*calculator can still be made"):
        pv.publish(path, [tmp_path / "c.html", tmp_path / "n.svg"])
    assert list(tmp_path.iterdir()) == [path]
    pv.publish(path, tmp_path / "c.html")
    assert (tmp_path / "c.html").exists()


def test_causes(tmp_path):
    def with_third_cause(terms):
        third = "centring = 0\nstep_function = true\nbaseline_risk = [[1, 0.1], [5, 0.2]]"
        text = (MODELS_DIRECTORY / "cause_specific.toml").read_text()
        (tmp_path / "m.toml").write_text(f"{text}\n[causes.other]\n{third}\nterms = {terms}")
        return tmp_path / "m.toml"

    assert compute_reading_error(with_third_cause("{}"), [5], count=200)[0] <= 0.01
    with pytest.raises(pv.InputError, match=r"each of 3 causes.*Fine-Gray"):
        pv.publish(with_third_cause("{ age = 0.01 }"), horizon=5).plot()


def test_formats(tmp_path):
    paths = [tmp_path / f"n.{kind}" for kind in ("svg", "pdf", "PNG")]
    publication = pv.publish(MODELS_DIRECTORY / "points.toml", paths)
    texts = [node.text for node in ElementTree.parse(paths[0]).findall(".//{*}text")]
    assert {"<65", "Risk within 30 days", "20%"} <= set(texts)
    assert paths[1].read_bytes().startswith(b"%PDF")
    with Image.open(paths[2]) as image:
        assert image.info["dpi"] == pytest.approx((300, 300), abs=0.01)
        assert image.width / 300 * 25.4 == pytest.approx(183, abs=0.2)
    before = [path.read_bytes() for path in paths]
    publication.save(*paths)
    assert [path.read_bytes() for path in paths] == before


def test_letters_that_the_font_lacks_are_not_drawn_as_boxes(tmp_path):
    path = write_model(tmp_path, "x = 1", 'x = { label = "年齢", range = [0, 1] }')
    with pytest.raises(pv.InputError, match=r'no "年".*\.svg'):
        pv.publish(path, tmp_path / "n.png")
    pv.publish(path, tmp_path / "n.svg")
    assert "年齢" in (tmp_path / "n.svg").read_text("utf-8")
