from pathlib import Path

import pytest

from g3p.cli.run_folder import FRONT, MODEL, REPORT, run_folder
from g3p.errors import G3PError
from tests.cli.runs import names


def finish(out, text, files=(MODEL, REPORT), *, searching=False):
    with run_folder(out) as folder:
        if searching:
            (folder.checkpoint(resume=False) / "state").write_text(text)
        for name in files:
            folder.stage(name).write_text(text)
        folder.publish()


def fail(out, *, state=None, resume=False):
    """Fail in a search, and give the state that it was handed."""
    with pytest.raises(ZeroDivisionError), run_folder(out) as folder:
        file = folder.checkpoint(resume=resume) / "state"
        handed = file.read_text() if file.exists() else None
        if state:
            file.write_text(state)
        raise ZeroDivisionError
    return handed


def test_a_failed_first_run_leaves_no_folder(tmp_path):
    fail(tmp_path / "a" / "b")
    assert names(tmp_path) == set()


def test_resuming_prefers_an_unfinished_search_and_never_touches_the_finished_one(tmp_path):
    finish(tmp_path, "finished", searching=True)
    assert fail(tmp_path, resume=True, state="further") == "finished"
    assert fail(tmp_path, resume=True) == "further"
    assert (tmp_path / "search-checkpoint" / "state").read_text() == "finished"


def test_a_fresh_run_that_gets_nowhere_gives_an_unfinished_search_back(tmp_path):
    fail(tmp_path, state="hours of work")
    assert fail(tmp_path) is None
    assert fail(tmp_path, resume=True) == "hours of work"


def test_at_no_moment_does_the_folder_mix_two_runs_or_lack_a_model(tmp_path, monkeypatch):
    finish(tmp_path, "old", (MODEL, REPORT, FRONT))
    moments, move = [], Path.replace

    def watched(source, target):
        moments.append({file.name: file.read_text() for file in tmp_path.glob("*.*")})
        return move(source, target)

    monkeypatch.setattr(Path, "replace", watched)
    finish(tmp_path, "new", (REPORT, MODEL))
    assert moments == [{MODEL: "old"}, {MODEL: "new"}]
    assert names(tmp_path) == {MODEL, REPORT}


def test_a_file_that_only_shares_a_name_with_a_result_is_kept(tmp_path):
    (tmp_path / FRONT).write_text("the user's own")
    finish(tmp_path, "new")
    assert (tmp_path / FRONT).read_text() == "the user's own"


def test_two_runs_cannot_share_a_folder(tmp_path):
    with run_folder(tmp_path) as folder:
        with pytest.raises(G3PError, match="Another run"):
            finish(tmp_path, "second")
        assert folder.work.is_dir()


@pytest.mark.parametrize("out", ["file", "file/below", "."])
def test_a_place_that_cannot_take_the_result_is_refused_at_once(tmp_path, out):
    (tmp_path / "file").touch()
    (tmp_path / REPORT).mkdir()
    with pytest.raises(G3PError, match="Choose another --out"), run_folder(tmp_path / out):
        pytest.fail("the run began")
