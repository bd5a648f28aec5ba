from types import SimpleNamespace

from bench.cli import progress


def test_lines_go_on_while_no_cell_ends(project, monkeypatch, capsys):
    monkeypatch.setattr(progress, "_LOG_SECONDS", 0.01)
    cell = SimpleNamespace(
        entrant=SimpleNamespace(label="gp"), dataset=SimpleNamespace(label="sine")
    )
    said = []

    def has_said(words, times):
        said.append(capsys.readouterr().err)
        return "".join(said).count(words) >= times

    with progress.progress_log(total=9, done=4) as advance:
        project.wait_for(lambda: has_said("4 of 9", times=3), seconds=10)
        advance(cell)
        project.wait_for(lambda: has_said("gp on sine", times=3), seconds=10)
    assert "5 of 9" in "".join(said)
