from prognoval.cli.main import run


def test_examples_are_copied_with_credits_and_never_overwrite_an_edited_file(tmp_path, capsys):
    output_directory = tmp_path / "new" / "examples"
    assert run(["demo", "--files", str(output_directory)]) == 0
    assert len((output_directory / "gbsg.csv").read_text().splitlines()) == 687
    assert "Therneau" in (output_directory / "CREDITS.md").read_text()

    (output_directory / "gbsg.csv").write_text("edited")
    (output_directory / "rotterdam.csv").unlink()
    assert run(["demo", "--files", str(output_directory)]) == 2
    assert "gbsg.csv" in capsys.readouterr().err
    assert (output_directory / "gbsg.csv").read_text() == "edited"
    assert not (output_directory / "rotterdam.csv").exists()
