"""The main job, with the real models, on real footage."""

import json
import os
import runpy
import shutil
import signal
import subprocess
import sys
import time
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
from helpers import ARTSTVG, FIRST_PASS, ffmpeg, read_all, run

from artstvg_cli import Result, ground
from artstvg_cli.core.boxes import box_iou
from artstvg_cli.models.vlm import SMOL_VLM
from artstvg_cli.runtime.device import CPU_FP32
from artstvg_cli.search.checkpoint import load_checkpoint, save_checkpoint

pytestmark = pytest.mark.usefixtures("backbones")
ROOT = Path(__file__).parents[2]
CYCLIST, ABSENT = "a cyclist in a helmet", "an elephant in a river"
BRIEFLY = {"start": 4.3, "end": 5.3}  # a second in which the cyclist is in full view


@pytest.fixture(scope="module")
def first_run(verifier, bikes, tmp_path_factory):
    """The command as a user runs it, in a process of its own."""
    folder = tmp_path_factory.mktemp("first")
    done = run("ground", bikes, CYCLIST, ABSENT, "--json", "-o", folder)
    assert done.returncode == 0, done.stderr
    return done, folder


@pytest.fixture(scope="module")
def result(first_run):
    return Result.load(first_run[1] / "bikes.json")


@pytest.fixture(scope="module")
def unverified(first_pass, bikes):
    return first_pass.ground(bikes, CYCLIST).results[0].tubes[0]


def forbid_loading(monkeypatch):
    monkeypatch.setattr("artstvg_cli.models.weights.open_weight_files", None)
    monkeypatch.setattr("artstvg_cli.models.vlm.ChatModel", None)


def test_it_finds_the_cyclist_and_no_elephant(result):
    cyclist, elephant = result.results
    top = cyclist.tubes[0]
    assert 2.8 <= top.start <= 4.4 and 5 <= top.end <= 5.7
    x1, y1, x2, y2 = top.boxes_at(4.7)
    assert 330 < x1 < 430 < x2 < 540 and y1 < 60 and y2 > 150  # around his chest, at (430, 90)
    assert top.verified and cyclist.warnings == ()
    assert elephant.tubes == elephant.possible == () and elephant.best_rejected.score < top.score


def test_stdout_is_the_result_alone_and_the_video_shows_its_spans(first_run, result):
    done, folder = first_run
    assert done.stdout == (folder / "bikes.json").read_text()
    assert str(folder / "bikes.mp4") in done.stderr
    assert (result.status, result.video.width, result.video.duration) == ("complete", 640, 10)
    shown = sum(any(t.start <= n / 25 < t.end for t in result.results[0].tubes) for n in range(250))
    assert len(read_all(folder / "bikes.mp4")) == shown


def test_an_answer_depends_on_neither_the_cache_nor_other_queries_and_models_load_once(
    session, bikes, monkeypatch
):
    uncached = session.with_options(cache=False)
    _, expected = uncached.ground(bikes, ["a cyclist", CYCLIST], **BRIEFLY).results
    assert expected.tubes[0].verified
    forbid_loading(monkeypatch)
    for _ in "cold", "cached":
        assert session.ground(bikes, CYCLIST, **BRIEFLY).results == (expected,)


def test_the_same_query_again_loads_no_model(bikes, result, monkeypatch):
    forbid_loading(monkeypatch)
    assert ground(bikes, [CYCLIST, ABSENT]) == result


def test_a_range_keeps_the_sources_clock_and_threshold_and_top_apply(
    artstvg, bikes, unverified, tmp_path
):
    (tmp_path / "queries.txt").write_text(f"{ABSENT}\n")
    options = ["--start", "0:04", "--end", 6.5, "--threshold", 0, "--top", 2]
    options += ["--no-video", *FIRST_PASS]
    done = artstvg("ground", bikes, CYCLIST, "--queries", "queries.txt", *options, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    part = Result.load(tmp_path / "artstvg-out/bikes.json")
    assert (part.examined_s, part.video.duration, part.status) == ((4, 6.5), 10, "complete")
    assert [len(answer.tubes) for answer in part.results] == [2, 2]
    assert all(4 <= hit.tube.start < hit.tube.end <= 6.5 for hit in part.hits)
    ours, whole = part.results[0].tubes[0].boxes_at(4.7), unverified.boxes_at(4.7)
    assert ours == pytest.approx(whole, abs=30)


@pytest.mark.parametrize("quality", ["fast", "best"])
def test_each_quality_finds_the_cyclist(session, agreeing, bikes, result, quality):
    base = agreeing if quality == "best" else session  # "fast" leaves out only the default verifier
    # One second would give "fast" only two samples.
    span = BRIEFLY if quality == "best" else {"start": 4, "end": 5.5}
    top = base.with_options(quality=quality).ground(bikes, CYCLIST, **span).hits[0].tube
    assert top.boxes_at(4.7) == pytest.approx(result.results[0].tubes[0].boxes_at(4.7), abs=40)
    assert top.verified == (quality == "best")


def run_example(name, session, *arguments):
    """Run a script of examples/ in this process, with the shared session's models."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("artstvg_cli.ground", session.ground)
        patch.setattr("artstvg_cli.Session", lambda: nullcontext(session))
        patch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(ROOT / "examples" / name))


def test_the_examples_for_own_frames_and_for_a_folder_find_him_too(
    agreeing, bikes, tmp_path, capsys
):
    ffmpeg("-ss", 4.2, "-i", bikes, "-t", 1.2, tmp_path / "part.mp4")
    (tmp_path / "bad.mp4").write_text("not a video")
    run_example("search_folder.py", agreeing, tmp_path, CYCLIST)
    bad, good, *_ = capsys.readouterr().out.splitlines()
    assert "bad.mp4: not a video" in bad and good.startswith(f"part.mp4: {CYCLIST}, 0.")
    run_example("own_frames.py", agreeing, tmp_path / "part.mp4", CYCLIST)
    start_s, _, end_s = capsys.readouterr().out.split()[:3]
    assert float(start_s) < 0.5 and 0.8 < float(end_s) < 1.6


def test_the_trained_decoders_decide_the_output(first_pass, bikes, unverified, tmp_path):
    model = load_checkpoint("open")
    for head in (model.network.cascade.spatial_head.mlp, model.network.cascade.temporal_head):
        head[-1].weight.data.zero_(), head[-1].bias.data.zero_()
    save_checkpoint(model, tmp_path / "silenced.safetensors")
    prior, silenced = (
        first_pass.with_options(model=name).ground(bikes, CYCLIST, threshold=0).results[0].tubes[0]
        for name in ("prior", tmp_path / "silenced.safetensors")
    )
    assert silenced == prior  # so the heads are all that the two differ by
    trained = unverified
    moved_px = abs(trained.boxes_at(4.7) - prior.boxes_at(4.7)).max()
    assert 1 < moved_px < 40 and abs(trained.score - prior.score) > 0.01
    cyclist = np.array([360, 10, 490, 250])  # model-labelled
    before, after = (box_iou(tube.boxes_at(4.7), cyclist) for tube in (prior, trained))
    assert after > before + 0.01


@pytest.mark.parametrize("mirrored", [False, True])
def test_place_and_size_words_choose_between_twins(first_pass, bikes, tmp_path, mirrored):
    # A van, the cyclist beside it, and some way off a smaller copy of him.
    twins = (
        "split[a][b];[a]crop=500:272:0:0,pad=820:272:color=gray[c];"
        "[b]crop=170:272:330:0,scale=128:204[d];[c][d]overlay=670:68,tpad=stop=60:stop_mode=clone"
    )
    filters = "trim=end_frame=1," + twins + ",hflip" * mirrored
    ffmpeg("-ss", 4.66, "-i", bikes, "-filter_complex", filters, tmp_path / "twins.mp4")
    near_side, far_side = ("right", "left") if mirrored else ("left", "right")
    story = "a man in a helmet waits " + "and looks around him " * 7
    expected_x = {
        f"the man on the {near_side}": 420,
        f"THE MAN ON THE {far_side.upper()}.": 735,
        "the taller man": 420,
        "the shorter of the two men": 735,
        "who is next to the car?": 420,
        f"{story} on the {far_side}": 735,
    }
    # These are close calls, and int8 rounds differently on each kind of processor.
    exact = first_pass.with_options(device=CPU_FP32)
    answers = exact.ground(tmp_path / "twins.mp4", list(expected_x)).results
    for answer in answers:
        if answer.query in list(expected_x)[:4]:
            (tube,) = answer.tubes  # so the twin is not found
        else:
            # "Who" names nothing to match, and the story is mostly about what is not shown. These
            # score about the threshold, so the right man need only lead his twin clearly.
            tube, *others = *answer.tubes, *answer.misses
            assert tube.score > load_checkpoint("open").config.threshold - 0.12
            assert all(other.score < tube.score - 0.2 for other in others)
        x1, y1, x2, y2 = tube.boxes_at(1)
        x = 820 - (x1 + x2) / 2 if mirrored else (x1 + x2) / 2
        assert abs(x - expected_x[answer.query]) < 30, answer.query
        assert x2 - x1 < 180 and y2 - y1 > 120 and tube.end - tube.start > 2, answer.query


def test_not_found_is_a_success_with_a_fresh_name_and_no_video(artstvg, bikes, tmp_path):
    (tmp_path / "bikes.mp4").write_text("someone's file")
    done = artstvg("ground", bikes, f"[bold]{ABSENT}", "-o", tmp_path, *FIRST_PASS)
    assert done.returncode == 0
    assert "not found" in done.stdout and "[bold]" in done.stdout and "bikes-2.json" in done.stdout
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bikes-2.json", "bikes.mp4"]


def test_a_truncated_video_gives_a_partial_result(artstvg, bikes, tmp_path):
    path = tmp_path / "cut.mkv"
    ffmpeg("-i", bikes, "-c", "copy", path)
    path.write_bytes(path.read_bytes()[:100_000])
    done = artstvg("ground", path, CYCLIST, "--json", "--no-video", *FIRST_PASS, cwd=tmp_path)
    data = json.loads(done.stdout)
    assert (done.returncode, data["status"]) == (3, "partial")
    assert 0 < data["video"]["duration"] < 5 and "damaged" in done.stderr


def test_eval_runs_the_model(artstvg, bikes, tmp_path):
    records = [
        {"id": "a", "video": str(bikes), "query": CYCLIST, "events": [{"start": 4, "end": 5.3}]},
        {"id": "b", "video": str(bikes), "query": ABSENT, "events": []},
    ]
    (tmp_path / "set.jsonl").write_text("\n".join(map(json.dumps, records)))
    figures = json.loads(
        artstvg(
            "eval", "--dataset", tmp_path / "set.jsonl", "--json", *FIRST_PASS, cwd=tmp_path
        ).stdout
    )
    assert figures["m_tIoU"] > 50 and figures["balanced_accuracy"] == 100


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_no_process_and_only_the_cache(bikes, tmp_path, number):
    ffmpeg(
        "-i",
        bikes,
        "-vf",
        "trim=end_frame=1,tpad=stop=9000:stop_mode=clone,scale=160:-2,"
        "drawbox=70:30:4:4:red:fill:enable='lt(mod(t,4),2)'",  # so that it is never idle
        "-preset",
        "ultrafast",
        tmp_path / "long.mp4",
    )
    process = subprocess.Popen(
        [*ARTSTVG, "ground", "long.mp4", CYCLIST, "--quality", "fast"],
        cwd=tmp_path,
        env=os.environ | {"ARTSTVG_CACHE_DIR": str(tmp_path / "cache")},
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # CI may ignore it
    )
    while not list(tmp_path.glob("cache/*/*/*.chunk")):
        assert process.poll() is None
        time.sleep(0.1)
    process.send_signal(number)  # to Python alone: it has to stop ffmpeg itself
    assert b"Traceback" not in process.communicate(timeout=120)[1]
    assert process.returncode == 128 + number
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)
    left = {path.suffix for path in tmp_path.glob("*/**/*") if path.is_file()}
    assert left == {".chunk", ".json", ".note", ".sqlite"}


def test_a_wheel_runs_the_example_offline_from_a_backbone_folder(
    bikes, backbones, verifier, result, tmp_path
):
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
    subprocess.run([*pip, "--target", tmp_path / "site", ROOT], check=True)
    assert (tmp_path / "site/artstvg_cli/weights/open.safetensors").is_file()
    for repo, folder in (backbones | {SMOL_VLM.repo: verifier}).items():
        (tmp_path / repo.split("/")[1]).symlink_to(folder)
    env = os.environ | {
        "PYTHONPATH": str(tmp_path / "site"),
        "ARTSTVG_BACKBONES": str(tmp_path),
        "HF_HUB_CACHE": str(tmp_path / "none"),
        "HF_HUB_OFFLINE": "1",
    }
    script = shutil.copy(ROOT / "examples/ground_file.py", tmp_path)
    out = subprocess.check_output([sys.executable, script, bikes, CYCLIST], cwd=tmp_path, env=env)
    assert f"{CYCLIST}: {result.results[0].tubes[0].start:.1f} to" in out.decode()
    assert read_all(tmp_path / "hits.mp4")
