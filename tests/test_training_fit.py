"""The training loop, and what is done with its exports. These need the `train` extra."""

import itertools
from types import SimpleNamespace

import pytest

torch = pytest.importorskip("torch")

from training import fit  # noqa: E402
from training.averaging import average  # noqa: E402
from training.pictures import DEVICE  # noqa: E402


def moves_of(checkpoint, **limits):
    """How far each step moves a weight whose slope never changes, as a share of the full rate."""
    network, seen = torch.nn.Linear(1, 1, bias=False, device=DEVICE), []
    torch.nn.init.zeros_(network.weight)

    def loss_at(step):
        seen.append(network.weight.item())
        return network.weight.sum()

    fit.fit(network, loss_at, rate=0.006, checkpoint=checkpoint, describe=str, **limits)
    return [(before - after) / 0.001 for before, after in itertools.pairwise([*seen, network.weight.item()])]


def test_the_rate_rises_holds_and_falls(tmp_path):
    moves = moves_of(tmp_path / "a.pt", steps=300)
    assert len(moves) == 300
    assert [moves[step] for step in (29, 80, 195, 299)] == pytest.approx([0.5, 1, 0.51, 0.015], abs=0.01)


def test_a_deadline_ends_training_early_with_the_rate_fallen_and_a_checkpoint(tmp_path, monkeypatch):
    monkeypatch.setattr(fit, "time", SimpleNamespace(monotonic=itertools.count().__next__))
    moves = moves_of(tmp_path / "a.pt", steps=10_000, deadline=300)
    assert 250 < len(moves) == torch.load(tmp_path / "a.pt")["step"] <= 300
    assert (max(moves), moves[-1]) == pytest.approx((1, 0.01), abs=0.01)


def test_a_second_run_takes_only_the_steps_that_are_left(tmp_path):
    moves_of(tmp_path / "a.pt", steps=5)
    assert len(moves_of(tmp_path / "a.pt", steps=8)) == 3


def test_averaging_gives_the_tuned_weights_their_share_whether_stored_as_halves_or_not(tmp_path):
    for name, weight, bias in (("start", 1, -2), ("tuned", 5, 6)):
        network = torch.nn.Conv2d(3, 64, 3)
        torch.nn.init.constant_(network.weight, weight)
        torch.nn.init.constant_(network.bias, bias)
        fit.export(network, 8, tmp_path / f"{name}.onnx")
    start, tuned, mean = (tmp_path / f"{name}.onnx" for name in ("start", "tuned", "mean"))
    average(start, tuned, mean, 0.25)
    weights, biases = fit.values_in(mean, fit.layer_names(mean)).values()
    assert (weights.unique().tolist(), biases.unique().tolist()) == ([2], [0])
