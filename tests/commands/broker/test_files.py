"""Patients' rows keep their permissions, and no output replaces data."""

import os
import sqlite3
import stat
import sys
from pathlib import Path

import pytest

import prognoval as pv
from prognoval.cli.main import run
from prognoval.commands.broker.vault import Vault
from prognoval.io.permissions import AccessLimit
from prognoval.reporting.render.output_files import check_output_paths

SCORE = ["broker", "score", "risks.csv", "--id=id", "--risk=risk", "--vault=vault"]
on_unix = pytest.mark.skipif(sys.platform == "win32", reason="it needs modes and symbolic links")


@pytest.fixture(autouse=True)
def source(cohort, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()
    cohort.write_csv(path := Path("data/cohort.csv"))
    cohort.drop("status").write_csv("risks.csv")
    Path("model.toml").write_text(
        'format = 1\nname = "M"\nkind = "logistic"\nintercept = -1\nterms.risk = 2'
    )
    return path


def get_mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


@on_unix
@pytest.mark.parametrize("mode", [0o600, 0o640])
def test_rows_are_never_more_readable_than_their_source(mode, source, seal, monkeypatch):
    source.chmod(mode)
    Path("training.csv").touch(0o666)
    modes_while_writing, fsync = [], os.fsync

    def record_mode(descriptor):
        modes_while_writing.append(stat.S_IMODE(os.fstat(descriptor).st_mode))
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", record_mode)
    seal(source, holdout=0.5, training="training.csv")
    pv.predict(source, "new.parquet", model="model.toml", column="new")
    assert len(modes_while_writing) == 4
    modes = [*map(get_mode, ["training.csv", "blinded.csv", "new.parquet"]), *modes_while_writing]
    assert [actual_mode & ~mode for actual_mode in modes] == [0] * 7


@on_unix
def test_a_private_part_of_a_parquet_directory_sets_the_limit(cohort):
    Path("parts").mkdir()
    cohort.write_parquet(part := Path("parts/a.parquet"))
    part.chmod(0o600)
    pv.predict("parts", "new.csv", model="model.toml", column="new")
    assert get_mode("new.csv") == 0o600
    with pytest.raises(pv.InputError, match="part of the input"):
        pv.predict("parts", part, model="model.toml", column="new")


@pytest.mark.parametrize(
    ("source_mode", "group_id", "expected"),
    [(0o640, 7, 0o640), (0o640, 8, 0o600), (0o664, 8, 0o644), (0o604, 8, 0o600)],
)
def test_another_group_does_not_inherit_the_group_bits(source_mode, group_id, expected):
    assert AccessLimit(source_mode, frozenset({7})).restrict(0o666, group_id) == expected


@on_unix
@pytest.mark.parametrize(
    "output",
    ["data/cohort.csv", "soft.csv", "hard.csv", "blinded.csv", "training.csv", "vault.json"],
)
def test_a_report_replaces_no_file_of_the_seal(output, source, seal, read_looks, cohort, capsys):
    seal(source, holdout=0.8, training="training.csv")
    Path("risks.csv").write_text(Path("blinded.csv").read_text() + "\n")
    Path("soft.csv").symlink_to(source)
    Path("hard.csv").hardlink_to(source)
    Path("vault.json").symlink_to("vault/vault.sqlite")
    before = Path(output).read_bytes()
    assert run([*SCORE, "-o", output]) == 2
    assert "would be lost" in capsys.readouterr().err
    assert read_looks().is_empty()
    assert Path(output).read_bytes() == before
    look = pv.broker.score("risks.csv", id="id", risk="risk", vault="vault", measures="auc")
    for result in (look, pv.broker.log(vault="vault"), pv.broker.log(vault="vault", look=1)):
        with pytest.raises(pv.InputError, match="would be lost"):
            result.save(output)


def test_a_cohort_that_was_edited_is_known_by_its_name_in_any_case(source, seal):
    seal(source)
    source.write_text(source.read_text() + "00999,0.5,Dead\n")
    source.rename("data/COHORT.csv")
    assert run([*SCORE, "-o", "data/COHORT.csv"]) == 2


def test_the_training_part_cannot_replace_the_copy_where_case_is_ignored(seal):
    with pytest.raises(pv.InputError, match="their own file"):
        seal(holdout=0.5, training="BLINDED.csv")


def test_a_vault_needs_no_hard_link_and_no_uri(seal, score, monkeypatch):
    """Windows shares have no hard links, and SQLite refuses the URI of a UNC path."""
    opened, connect = [], sqlite3.connect

    def record_target(target, **options):
        opened.append(str(target))
        return connect(target, **options)

    monkeypatch.setattr(sqlite3, "connect", record_target)
    monkeypatch.delattr(os, "link")
    seal(vault="a#b%20c")
    score(vault="a#b%20c", measures="auc")
    assert set(opened) == {":memory:", str(Path("a#b%20c/vault.sqlite").absolute())}


def test_a_vault_that_appears_meanwhile_is_kept(seal, monkeypatch):
    create = Vault.create

    def create_and_lose_the_race(vault, *contents):
        receipt = create(vault, *contents)
        vault.file.write_text("another's")
        return receipt

    monkeypatch.setattr(Vault, "create", create_and_lose_the_race)
    with pytest.raises(pv.InputError, match="exists"):
        seal()
    assert [path.read_text() for path in Path("vault").iterdir()] == ["another's"]
    assert not Path("blinded.csv").exists()


@pytest.mark.parametrize("name", ["NUL.csv", "con.csv", "a:b.csv", "what?.csv"])
def test_a_name_that_windows_reserves_is_refused_there(name, source, monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(pv.InputError, match="Windows reserves"):
        check_output_paths([name])
