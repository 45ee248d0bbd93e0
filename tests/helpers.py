"""Clips whose pixels say which frame they are, and ways to run the tool."""

import os
import subprocess
import sys
from fractions import Fraction

import numpy as np

from artstvg_cli.results import QueryResult, Result, TimedBox, Tube, Video
from artstvg_cli.video import FrameReader, probe, write_mp4
from artstvg_cli.video.process import ffmpeg_path

WIDTH, HEIGHT, RATE, FRAMES = 320, 240, 25, 150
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


def tube(start, end, box=(100, 100, 200, 200), score=0.9):
    return Tube(start, end, score, (TimedBox(start, box), TimedBox(end, box)))


def result_for(video, *tubes, query="a thing"):
    described = Video(str(video), WIDTH, HEIGHT, FRAMES / RATE)
    return Result(described, "complete", (QueryResult(query, tubes, None),))


def run(*arguments, cwd=None, **env):
    command = [*ARTSTVG, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env=os.environ | env, capture_output=True, text=True)


def assert_refused(done, status, *words):
    assert done.returncode == status, done.stderr
    assert done.stdout == ""
    assert len(done.stderr.splitlines()) == 1, done.stderr
    for word in words:
        assert str(word) in done.stderr
