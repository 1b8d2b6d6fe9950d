import runpy
from pathlib import Path

EXAMPLES = Path(__file__).parents[3] / "examples"


def run_example(capsys, name, *arguments):
    runpy.run_path(str(EXAMPLES / name))["main"](*arguments)
    return capsys.readouterr().out


def test_the_corrected_separation_is_nearer_the_truth(capsys):
    means = run_example(capsys, "asthma_index.py", 2).splitlines()[-1].split()[1:]
    apparent, corrected, true = map(float, means)
    assert apparent - true > 0.2 > abs(corrected - true)


def test_gene_signature_example_uses_stratified_splits(capsys, find_cohort_file):
    output = run_example(capsys, "gene_signature.py", find_cohort_file("published/dlbcl.csv.gz"), 2)
    assert "2 stratified random splits into 188 patients" in " ".join(output.split())


def test_stratified_folds_example_reports_its_design(capsys):
    assert "stratified 4-fold cross-validation" in run_example(capsys, "stratified_folds.py")
