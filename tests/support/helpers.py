"""Clips whose pixels say which frame they are, and ways to run the tool."""

import io
import json
import os
import re
import socket
import subprocess
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from fractions import Fraction

import numpy as np
import pytest

from artstvg_cli import cli
from artstvg_cli.core.results import QueryResult, Result, TimedBox, Tube, Video
from artstvg_cli.video import FrameReader, probe, write_mp4
from artstvg_cli.video.process import ffmpeg_path

WIDTH, HEIGHT, RATE, FRAMES = 320, 240, 25, 150
FIRST_PASS = "--verifier", "none"  # for tests of other things than verification
HUB_REFUSED = "THE REAL MODELS WERE NOT TESTED"
ARTSTVG = [sys.executable, "-m", "artstvg_cli"]


def ffmpeg(*arguments):
    command = [ffmpeg_path(), "-nostdin", "-v", "error", "-y", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


def write_numbered(path):
    """Eight black or white cells along the top spell the frame's number in binary."""

    def picture(number):
        rgb = np.full((HEIGHT, WIDTH, 3), 110, np.uint8)
        bits = (number >> np.arange(8)) & 1
        rgb[:40] = np.repeat(bits * 255, WIDTH // 8)[None, :, None]
        return rgb

    write_mp4(path, map(picture, range(FRAMES)), (WIDTH, HEIGHT), Fraction(RATE))


def number_of(rgb):
    height, width = rgb.shape[:2]
    cells = rgb[height // 12, width // 16 :: width // 8][:8].mean(-1)
    return int(((cells > 128) << np.arange(8)).sum())


def read_all(path, fps=None):
    return list(FrameReader(probe(path), fps).frames())


def tube(start, end, box=(100, 100, 200, 200), score=0.9, verified=True):
    return Tube(start, end, score, (TimedBox(start, box), TimedBox(end, box)), verified)


def result_for(video, *tubes, query="a thing", duration_s=FRAMES / RATE, track=None):
    described = Video(str(video), WIDTH, HEIGHT, duration_s, None, track)
    return Result(described, "complete", (QueryResult(query, tubes, None),))


def invoke(*arguments, cwd="."):
    """Like `run`, but in this process, which saves importing torch and loading models again."""
    stdout, stderr, arguments = io.StringIO(), io.StringIO(), list(map(str, arguments))
    with (
        chdir(cwd),
        redirect_stdout(stdout),
        redirect_stderr(stderr),
        pytest.raises(SystemExit) as end,
    ):
        cli.run(arguments)
    return subprocess.CompletedProcess(
        arguments, end.value.code, stdout.getvalue(), stderr.getvalue()
    )


def run(*arguments, cwd=None, **env):
    """Run the command in a process of its own."""
    command = [*ARTSTVG, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env=os.environ | env, capture_output=True, text=True)


def assert_refused(done, status, *words):
    assert done.returncode == status, done.stderr
    assert done.stdout == ""
    assert len(done.stderr.splitlines()) == 1, done.stderr
    for word in words:
        assert str(word) in done.stderr


def is_within(ours, theirs):
    """Whether one JSON value holds all of another; it may have more fields."""
    if isinstance(theirs, dict):
        return all(is_within(ours[key], value) for key, value in theirs.items())
    if isinstance(theirs, list | tuple):
        return all(is_within(*pair) for pair in zip(ours, theirs, strict=True))
    return ours == theirs


TINY = """
[model]
short_side_px = 32
max_side_px = 48
fusion_layers = 1
appearance = { blocks = [1, 1], width = 4, norm = "group" }
motion = { blocks = [1, 1], width = 8, heads = 1, window = 4, frozen = false }
text = { layers = 1, width = 8, heads = 1, vocabulary = 300, pretrained = false }
decoder = { width = 16, heads = 2, blocks = 2, ffn_width = 16 }
[training]
batch_clips = 2
clip_frames = 12
learning_rate = 1e-3
[run]
workers = 0
keep_frames = true
"""


def write_film(path, seconds, seed=0, rate=10):
    """A still camera on noise, and one small square that never retraces its path."""
    backdrop = np.random.default_rng(seed).integers(0, 120, (12, 16, 3), np.uint8)
    backdrop = backdrop.repeat(8, 0).repeat(8, 1)

    def picture(number):
        rgb, (x1, y1, x2, y2) = backdrop.copy(), film_box(number / rate)
        rgb[y1:y2, x1:x2] = 255
        return rgb

    path.parent.mkdir(parents=True, exist_ok=True)
    write_mp4(path, map(picture, range(seconds * rate)), (128, 96), Fraction(rate))


def film_box(time_s):
    x, y = round(56 + 50 * np.sin(time_s * 0.93)), round(40 + 36 * np.sin(time_s**1.3 * 0.2))
    return x, y, x + 16, y + 16


def write_hcstvg(root, film, starts_s):
    """HC-STVG v2 as it unpacks: 20 s clips of `film`, in which frames 41 to 70 are the event."""
    folder = root / "HC-STVG2.0"
    (folder / "anno_v2").mkdir(parents=True)
    for part, (split, own) in enumerate(starts_s.items()):
        records = {}
        (folder / f"mnt/data1/{part}").mkdir(parents=True)
        for start_s in own:
            name = f"{round(start_s * 10)}_{film.stem}.{'mkv' if part else 'mp4'}"
            clip = folder / f"mnt/data1/{part}/{name}"
            ffmpeg("-ss", start_s, "-i", film, "-t", 20, "-crf", 30, clip)
            boxes = [film_box(start_s + frame / 10) for frame in range(40, 70)]
            records[name] = {
                "English": "The white square on the left wanders.",
                "img_size": [96, 128, 3],
                "img_num": 200,
                "st_frame": 41,
                "bbox": [[x, y, 16, 16] for x, y, _, _ in boxes],
            }
        (folder / f"anno_v2/{split}_v2.json").write_text(json.dumps(records))


def torchrun(*arguments, program=("-m", "artstvg_cli")):
    """Two processes on this machine."""
    launch = ["-m", "torch.distributed.run", "--nproc-per-node", "2", "--master-addr", "127.0.0.1"]
    with socket.create_server(("127.0.0.1", 0)) as probing:
        port = probing.getsockname()[1]
    command = [sys.executable, *launch, "--master-port", port, *program, *arguments]
    return subprocess.run(list(map(str, command)), capture_output=True, text=True)


def downloaded(backbone):
    """A real model's folder. Only a refusal by the hub skips; any other failure fails."""
    from artstvg_cli.runtime.hub import BackboneUnavailableError, backbone_folder

    try:
        return backbone_folder(backbone)
    except BackboneUnavailableError as error:
        cause = error
        while cause := cause.__cause__:
            if re.search(r"\b40[34]\b", str(cause)):
                pytest.skip(f"{HUB_REFUSED}: the hub refused one. {error}")
        raise
