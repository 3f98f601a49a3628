"""A command destroys neither better work nor a file that g3p did not write."""

import shutil
import signal
from pathlib import Path

import pytest
from matplotlib.figure import Figure

from g3p.cli.run_folder import run_folder
from g3p.errors import G3PError
from g3p.files import write_text
from g3p.learners.rule import RuleSearch
from g3p.models.storage import load_model
from g3p.report import save_figure
from tests.cli.runs import EVOLVED, SMALL, invoke, machines, names, snapshot


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return machines(tmp_path_factory.mktemp("data") / "machines.csv")


@pytest.fixture(scope="module")
def finished(data):
    invoke("evolve", data, *SMALL, "--cv", 0, "--figures", "svg", "--out", data.with_name("run"))
    return data.with_name("run")


@pytest.fixture
def earlier(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


@pytest.fixture(autouse=True)
def quick_pages(monkeypatch):
    monkeypatch.setattr("g3p.cli.run.page_html", lambda *_: '<main class="g3p">')


@pytest.fixture
def evolve(data, tmp_path, monkeypatch):
    """Run into one folder. The search gets a Ctrl-C at the generation `stop`, or dies at `crash`."""
    fit = RuleSearch.fit

    def command(*flags, stop=None, crash=None):
        def troubled(self, *arguments, progress, **options):
            def watch(done, planned):
                if done == stop:
                    signal.raise_signal(signal.SIGINT)
                if done == crash:
                    raise G3PError("crash")
                return progress(done, planned)

            return fit(self, *arguments, progress=watch, **options)

        monkeypatch.setattr(RuleSearch, "fit", troubled)
        flags = [*SMALL, "--cv", 0, "--checkpoint-every", 1, *flags, "--out", tmp_path / "run"]
        return invoke("evolve", data, *flags, status=130 if stop else 1 if crash else 0).stderr

    return command


def test_a_failed_first_run_leaves_no_folder(tmp_path):
    with pytest.raises(ZeroDivisionError), run_folder(tmp_path / "a" / "b"):
        raise ZeroDivisionError
    assert names(tmp_path) == set()


@pytest.mark.parametrize("flags", [[], ["--seed", 1], ["--resume", "--generations", 9]])
def test_a_rerun_that_is_cut_short_leaves_a_finished_result(earlier, evolve, flags):
    before = snapshot(earlier)
    assert "stays as it is" in evolve(*flags, stop=6 if "--resume" in flags else 1)
    assert snapshot(earlier, without="unfinished-run") == before
    assert load_model(earlier / "unfinished-run").origin.interrupted
    assert f"after generation {6 if '--resume' in flags else 4}" in evolve("--resume", "--generations", 7)
    assert names(earlier) == EVOLVED


@pytest.mark.parametrize("end", [{"stop": 3}, {"crash": 4}])  # a crash loses the generation under way
def test_mistaken_reruns_leave_an_unfinished_search_to_be_resumed(evolve, end, tmp_path):
    evolve(**end)
    evolve(stop=1)
    evolve(crash=2)
    assert "after generation 3" in evolve("--resume")
    assert names(tmp_path / "run") == EVOLVED


def test_a_stopped_search_that_is_resumed_and_stopped_again_moves_on(evolve, tmp_path):
    evolve(stop=1)
    evolve("--resume", stop=3)
    assert len(load_model(tmp_path / "run").hypervolume) == 4 and names(tmp_path / "run") == EVOLVED


def test_a_signal_after_the_fit_leaves_the_earlier_result_too(earlier, data, monkeypatch):
    before = snapshot(earlier)
    monkeypatch.setattr("g3p.cli.run.page_html", lambda *_: signal.raise_signal(signal.SIGTERM) or "")
    invoke("dd", data, "--cv", 0, "--out", earlier, status=143)
    assert snapshot(earlier, without="unfinished-run") == before


def test_at_no_moment_does_the_folder_mix_two_runs_or_lack_a_model(earlier, evolve, monkeypatch):
    moments, move = [], Path.replace

    def watched(source, target):
        if Path(target).parent == earlier:
            moments.append(({file.name for file in earlier.glob("*.*")}, load_model(earlier).origin.seed))
        return move(source, target)

    monkeypatch.setattr(Path, "replace", watched)
    evolve("--seed", 1)
    assert moments[:2] == [({"model.json"}, 0), ({"model.json"}, 1)]


@pytest.mark.parametrize(
    ("command", "name"),
    [("evolve", name) for name in ("model.json", "rules.txt", "front.csv", "pareto.png", "report.html")]
    + [("cv", name) for name in ("folds.csv", "summary.md", "summary.tex", "comparison.png")]
    + [("report", "report.html")],
)
def test_someone_elses_file_is_refused_before_any_work(data, finished, tmp_path, command, name):
    if name.endswith(".png"):
        save_figure(Figure(figsize=(1, 1)), tmp_path / name)
    else:
        (tmp_path / name).write_text("IF mine > 1")
    before = snapshot(tmp_path)
    arguments = {"evolve": [data], "cv": [data, "--learner", "rule"], "report": [finished]}[command]
    refusal = invoke(command, *arguments, "--out", tmp_path, status=1).stderr
    assert refusal.startswith(f"Error: {tmp_path / name} was not written by g3p")
    assert snapshot(tmp_path) == before and names(tmp_path) == {name}


def test_a_rerun_clears_its_own_files_and_no_others(earlier, data):
    (earlier / "unfinished-run").mkdir()
    mine = [
        "front.csv",
        "size.png",
        "report-figures/a.svg",
        "search-checkpoint/a",
        "unfinished-run/model.json",
    ]
    (earlier / "pareto.png").unlink()
    for name in mine:
        (earlier / name).write_text("mine")
    invoke("dd", data, "--cv", 0, "--out", earlier)
    left = {str(file.relative_to(earlier)) for file in snapshot(earlier)}
    assert left == {*mine, "model.json", "rules.txt", "report.html"}


def test_an_unknown_figure_in_an_earlier_runs_folder_is_kept(earlier, evolve):
    for name in ("pareto.png", "report-figures/thresholds-1.svg"):
        save_figure(Figure(figsize=(1, 1)), earlier / name)
    mine = (earlier / "pareto.png").read_bytes()
    assert "is kept in" in evolve()
    assert names(earlier) == EVOLVED | {"pareto-earlier.png", "report-figures"}
    assert (earlier / "pareto-earlier.png").read_bytes() == mine != (earlier / "pareto.png").read_bytes()
    assert names(earlier / "report-figures") == {"thresholds-1.svg"}


@pytest.mark.parametrize("name", ["rules.txt", "front.csv"])
def test_a_text_that_was_edited_is_kept(earlier, evolve, name):
    (earlier / name).write_bytes(edited := (earlier / name).read_bytes() + b"# Checked with the lab.\n")
    assert "is kept in" in evolve()
    assert names(earlier) - EVOLVED == {kept := name.replace(".", "-earlier.")}
    assert (earlier / kept).read_bytes() == edited


def test_cv_and_report_run_again_into_their_own_files(data, finished, tmp_path):
    command = "cv", data, "--learner", "forest:trees=2", "--folds", 2, "--repeats", 1, "--out", tmp_path
    invoke(*command)
    (tmp_path / "comparison.pdf").write_text("mine")
    invoke(*command)
    assert [file.read_text() for file in tmp_path.glob("*-earlier*")] == ["mine"]
    invoke("report", finished, "--out", shutil.copy(finished / "report.html", tmp_path))


def test_convert_keeps_what_it_replaces_and_spares_its_input(data, tmp_path):
    (tmp_path / "out.csv").write_text("mine")
    for _ in range(2):
        invoke("convert", data, tmp_path / "out.csv")
    assert names(tmp_path) == {"out.csv", "out-earlier.csv"}
    assert (tmp_path / "out-earlier.csv").read_text() == "mine"
    assert "DATA itself" in invoke("convert", data, data, status=2).stderr


def test_a_failed_write_names_its_file(tmp_path):
    with pytest.raises(FileNotFoundError) as failure:
        write_text(tmp_path / "absent" / "rules.txt", "")
    assert failure.value.filename == str(tmp_path / "absent" / "rules.txt")


def test_two_runs_cannot_share_a_folder(tmp_path):
    with run_folder(tmp_path) as folder:
        with pytest.raises(G3PError, match="Another run"), run_folder(tmp_path):
            pytest.fail("the run began")
        assert folder.work.is_dir()


@pytest.mark.parametrize("out", ["file", "file/below", "."])
def test_a_place_that_cannot_take_the_result_is_refused_at_once(tmp_path, out):
    (tmp_path / "file").touch()
    (tmp_path / "report.html").mkdir()
    with pytest.raises(G3PError, match="Choose another --out"), run_folder(tmp_path / out):
        pytest.fail("the run began")
