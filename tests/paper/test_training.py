import json
import math
import random
import subprocess
import time
import tomllib
from dataclasses import replace

import pytest
import torch
from helpers import ARTSTVG, TINY, assert_refused, invoke, run, torchrun
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from artstvg_cli.core.settings import override
from artstvg_cli.datasets.catalog import load_dataset
from artstvg_cli.paper.network import PaperNetwork
from artstvg_cli.paper.training.clips import Clips, mirrored, temporal_crop
from artstvg_cli.paper.training.objective import TERMS, Objective, loss_terms, velocity_loss
from artstvg_cli.paper.training.recipe import LossConfig, Recipe
from artstvg_cli.paper.training.start import starting_model
from artstvg_cli.paper.training.trainer import Trainer
from artstvg_cli.runtime.device import Runtime
from artstvg_cli.runtime.distributed import SINGLE_PROCESS

RECIPE = override(Recipe(), tomllib.loads(TINY))
STEPS = 30


def training(root, output, *more):
    settings = "--set", f"training.steps={STEPS}", "--set", "run.save_every=3"
    flags = "--config", root / "tiny.toml", "--data-root", root, "-o", output, "--json"
    return ["train", *flags, *settings, *more]


@pytest.fixture(scope="module")
def trained(hcstvg, tmp_path_factory):
    path = tmp_path_factory.mktemp("run") / "tiny.safetensors"
    done = run(*training(hcstvg, path), OMP_NUM_THREADS="1")
    assert done.returncode == 0, done.stderr
    return path, json.loads(done.stdout)


def test_build_train_and_evaluate_three_minutes(hcstvg, trained, tmp_path):
    model, report = trained
    assert report["validation"]["queries"] == 2
    curves = EventAccumulator(report["curves"]).Reload()
    losses = [point.value for point in curves.Scalars("loss/total")]
    assert len(losses) == STEPS and sum(losses[-8:]) < sum(losses[:8])
    assert curves.Scalars("validation/m_tIoU")[-1].step == STEPS

    assert run("dataset", "build", "lf-3min", ARTSTVG_DATA=str(hcstvg)).returncode == 0
    asking = "eval", "--dataset", "lf-3min", "--data-root", hcstvg, "-o", tmp_path, "--json"
    exporting = "--model", model, "--submission", tmp_path / "s.json"
    figures = json.loads(invoke(*asking, *exporting).stdout)
    assert (figures["queries"], figures["unreadable"]) == (2, {})
    assert figures["published"]["ART-STVG"]["m_vIoU"] == 15.3
    for saved in (figures["predictions"], tmp_path / "s.json"):
        again = json.loads(run(*asking, "--predictions", saved).stdout)
        assert (again["m_tIoU"], again["m_vIoU"]) == (figures["m_tIoU"], figures["m_vIoU"])

    shared = json.loads(torchrun(*asking, "--model", model).stdout)
    lines = [(tmp_path / f["predictions"]).read_text().splitlines() for f in (figures, shared)]
    spans = [
        [(json.loads(x)["best_rejected"] or json.loads(x)["tubes"][0])["end"] for x in f]
        for f in lines
    ]
    assert spans[0] == spans[1]
    assert not list(tmp_path.glob(".*"))


def test_a_killed_run_resumes_to_the_same_weights(hcstvg, trained, tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    path, state = tmp_path / "tiny.safetensors", tmp_path / "tiny.run" / "state.safetensors"
    with subprocess.Popen([*ARTSTVG, *map(str, training(hcstvg, path))]) as process:
        while not state.exists() and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert not path.exists()
    assert_refused(invoke(*training(hcstvg, path, "--seed", 1)), 1, state, "differs in training")
    done = run(*training(hcstvg, path, "--set", "run.workers=1"))
    assert "Resuming from step" in done.stderr
    torch.testing.assert_close(load_file(path), load_file(trained[0]), rtol=0, atol=0)
    assert not state.exists()


def test_two_processes_learn_what_one_does(hcstvg, trained, tmp_path):
    done = torchrun(*training(hcstvg, tmp_path / "two.safetensors"))
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["validation"] == trained[1]["validation"]
    two, one = load_file(tmp_path / "two.safetensors"), load_file(trained[0])
    torch.testing.assert_close(two, one, rtol=0, atol=1e-5)


def test_muon_and_the_predecessors_losses_resume_exactly(hcstvg, tmp_path):
    changes = {"training": {"optimiser": "muon"}, "loss": {"every_block": True, "alignment": 1}}
    recipe, cpu = override(RECIPE, changes), Runtime(torch.device("cpu"), torch.float32)
    clips = Clips(load_dataset("hcstvg-v2", hcstvg, "train").samples, recipe)
    first, second = (
        Trainer(starting_model(recipe, ["a square"], [], print), recipe, 9, cpu, SINGLE_PROCESS)
        for _ in range(2)
    )
    first.step([clips[0]])
    first.save(tmp_path / "state", {})
    second.restore(tmp_path / "state")
    assert first.step([clips[1]]) == second.step([clips[1]])
    weights = [trainer.model.network.state_dict() for trainer in (first, second)]
    torch.testing.assert_close(*weights, rtol=0, atol=0)


def test_augmented_boxes_stay_on_the_target(hcstvg):
    recipe = replace(RECIPE, model=replace(RECIPE.model, short_side_px=96, max_side_px=128))
    clips, sentences = Clips(load_dataset("hcstvg-v2", hcstvg, "train").samples, recipe), set()
    for clip in map(clips.__getitem__, range(20)):
        assert clip.inside.sum() in (9, 10) and len(clip.rgb) <= 13
        sentences |= set(clip.sentences)
        for rgb, box in zip(clip.rgb[1:][clip.inside[0]], clip.box[clip.inside], strict=True):
            y, x = (rgb.amin(-1) > 200).nonzero().T
            seen = torch.stack([x.min(), y.min(), x.max() + 1, y.max() + 1])
            assert (seen - box * torch.tensor([128, 96] * 2)).abs().max() < 2.5
    assert sentences == {f"The white square on the {side} wanders." for side in ("left", "right")}


def test_an_unreadable_video_is_named_and_stood_in_for(hcstvg, tmp_path):
    good, bad, _ = load_dataset("hcstvg-v2", hcstvg, "train").samples
    bad = replace(bad, video=tmp_path / "gone.mp4")
    named = [Clips([good, bad], RECIPE)[number].unreadable for number in range(2)]
    assert {bad.id: f"{bad.video}: no such file"} in named
    assert "gone.mp4" in str(Clips([bad], RECIPE)[0])


def test_a_flip_swaps_only_the_words_for_sides():
    before = "Left of the bright man, the leftmost looks right."
    assert mirrored(before) == "Right of the bright man, the rightmost looks left."


@pytest.mark.parametrize("seed", range(30))
def test_a_temporal_crop_keeps_the_event(seed):
    rng = random.Random(seed)
    first, stop = sorted(rng.sample(range(201), 2))
    index = temporal_crop(range(first, stop), 200, 64, seed % 2, rng)
    assert 0 <= index[0] <= first and stop - 1 <= index[-1] < 200
    assert len(set(index)) == len(index) <= 64


def test_the_loss_by_hand():
    inside, truth = torch.tensor([[False, True]]), torch.tensor([0.0, 0, 0.4, 0.4]).expand(1, 2, 4)
    box = torch.tensor([[[0.9, 0.9, 1, 1], [0, 0, 0.4, 0.2]]])  # half the target, during the event
    near = math.exp(-1 / 8)
    kl = sum(0.5 * math.log(0.5 / share) for share in (near / (1 + near), 1 / (1 + near)))
    expected = [10 * 2 * kl / 2, 5 * (0.1 + 0.2 - 2 * 0.005), 3 * 0.5, 2 * math.log(2)]
    terms = loss_terms(box, torch.zeros(1, 2, 3), inside, truth, LossConfig())
    assert terms.tolist() == pytest.approx(expected, abs=1e-4)


def test_the_velocity_loss_reads_only_the_motion_tokens_on_the_target():
    # In the left one of two cells, a box goes down by half its height a frame: 1 a second at 2 fps.
    inside = torch.tensor([[False, True, True, False]])
    box = torch.tensor([[[0.0] * 4, [0, 0, 0.5, 0.4], [0, 0.2, 0.5, 0.6], [0.0] * 4]])

    def loss(right, down):
        fused = torch.full((1, 4, 5, 3), 9.0)  # two tokens of appearance, two of motion, one word
        fused[0, 2, 2, :2] = torch.tensor([right, down])
        return velocity_loss(fused, (1, 2), 2, inside, box).item()

    covered = 0.4  # of a cell; under one cell in all, a target counts for only that much
    assert [loss(0, 1), loss(0, -1), loss(1, 0)] == pytest.approx(
        [0, covered * 1.5, covered * 1], abs=1e-6
    )


def gradients(recipe, term=None):
    torch.manual_seed(0)
    objective = Objective(PaperNetwork(recipe.model).eval(), recipe)
    rgb = torch.randint(256, (8, 32, 48, 3), dtype=torch.uint8)
    box = torch.tensor([0.2, 0.2, 0.6, 0.7]).expand(1, 7, 4)
    terms = objective(rgb, torch.tensor([[0, 9, 2]]), torch.arange(7)[None] > 3, box)
    (terms[TERMS.index(term)] if term else terms.sum()).backward()
    return {name: parameter.grad for name, parameter in objective.named_parameters()}


def test_gradient_checkpointing_changes_nothing():
    stored, recomputed = (
        gradients(override(RECIPE, {"run": {"checkpoint_frames": frames}})) for frames in (0, 3)
    )
    torch.testing.assert_close(stored, recomputed, atol=1e-4, rtol=1e-3)


def test_the_inside_head_leaves_the_papers_gradients_alone():
    touched = {name for name, grad in gradients(RECIPE, "inside").items() if grad.any()}
    assert touched and all("temporal_head.inside" in name for name in touched)


def test_options_of_the_two_presets_do_not_mix(tmp_path):
    assert_refused(
        invoke("train", "--model", "paper", "--scenes", 3, cwd=tmp_path), 2, "paper preset"
    )
    assert_refused(invoke("train", "--set", "loss.k=1", cwd=tmp_path), 2, "loss.k", "no such")
    assert_refused(invoke("train", "--model", "paper", cwd=tmp_path), 1, "hcstvg-v2", "synthetic")
