import numpy as np
import pytest

from g3p import G3PError
from g3p.large.budget import Budget, parse_size
from g3p.large.sample import Plan, is_plentiful, strata_of

IDS = np.arange(60_000)


def test_an_even_sample_needs_no_weights_and_leaves_all_the_rest():
    y = IDS % 2
    plan = Plan.of(strata_of(y), 0, room=6000)
    weights = plan.weights(IDS, y)
    assert set(weights) == {0, 1}
    assert weights.sum() == pytest.approx(6000, rel=0.05)
    assert np.array_equal(plan.held_out(IDS), weights == 0)
    assert not np.array_equal(Plan.of(strata_of(y), 1, room=6000).weights(IDS, y), weights)


def test_a_rare_class_is_kept_and_the_weights_restore_its_share():
    y = np.where(IDS % 200 == 0, "fraud", "fine")
    plan = Plan.of(strata_of(y), 0, room=3000)
    weights, held, rare = plan.weights(IDS, y), plan.held_out(IDS), y == "fraud"
    assert np.count_nonzero(weights[rare]) > 220
    assert np.count_nonzero(weights) < 3600
    assert np.average(rare, weights=weights) == pytest.approx(0.005, rel=0.15)
    assert rare[held].mean() == pytest.approx(0.005, rel=0.35)
    assert not weights[held].any()


def test_the_cases_of_one_id_go_together_however_it_is_spelt():
    ids, y = IDS // 3, (IDS % 300 == 0).astype(int)
    plan = Plan.of(strata_of(y), 0, room=3000)
    assert not np.ptp(plan.weights(ids, y).reshape(-1, 3), axis=1).any()
    assert np.array_equal(plan.held_out(ids), plan.held_out(ids.astype(float).astype(str)))


def test_the_rarest_class_decides_whether_folds_are_needed():
    assert is_plentiful({"a": 5000, "b": 5000})
    assert not is_plentiful({"a": 1_000_000, "b": 4000})


def test_sizes_are_read_as_people_write_them():
    assert [parse_size(text) for text in ("2GB", "1.5 g", "512MiB")] == [2e9, 1.5e9, 2**29]
    with pytest.raises(G3PError, match="such as 2GB"):
        parse_size("2")


@pytest.mark.parametrize(
    ("line", "file"), [("0::/job/step", "job/memory.max"), ("4:memory:/job", "memory/memory.limit_in_bytes")]
)
def test_the_default_budget_is_half_of_a_containers_limit(tmp_path, monkeypatch, line, file):
    for name, text in {"own": line, "job/step/memory.max": "max", file: "4000000\n"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr("dd._OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr("dd._CGROUPS", tmp_path)
    assert Budget().memory == 2_000_000
