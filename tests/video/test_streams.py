"""Pipes, URLs on loopback, and the caller's own frames."""

import json
import os
import signal
import socket
import subprocess
import threading
from contextlib import contextmanager, suppress

import numpy as np
import pytest
from helpers import ARTSTVG, HEIGHT, RATE, WIDTH, ffmpeg, number_of

from artstvg_cli import ArtstvgError, Result
from artstvg_cli.video import WHOLE, IterableFootage, open_footage, process

EXPECTED = [int(np.ceil(k * RATE / 3.2)) for k in range(20)]


def read(footage):
    frames = list(footage.frames(3.2, max))
    assert footage.size_px == (WIDTH, HEIGHT) == frames[-1].rgb.shape[1::-1]
    numbers = [number_of(frame.rgb) for frame in frames]
    assert [frame.time_s for frame in frames] == pytest.approx(np.divide(numbers, RATE), abs=0.01)
    return numbers


@contextmanager
def served(body, length=None, holds_open=False):
    """An HTTP server for one connection, as a camera's may be. Yields its address."""
    finished = threading.Event()

    def answer():
        with suppress(OSError), server.accept()[0] as connection:
            server.close()
            connection.recv(4096)
            size = f"Content-Length: {length}\r\n" if length else ""
            connection.sendall(f"HTTP/1.0 200 OK\r\n{size}\r\n".encode() + body)
            finished.wait(60 * holds_open)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=answer, daemon=True).start()
        yield f"127.0.0.1:{server.getsockname()[1]}"
        finished.set()


@pytest.fixture(scope="module")
def ts(numbered):
    return ffmpeg("-i", numbered, "-c", "copy", "-output_ts_offset", 3600, "-f", "mpegts", "-")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.ts", ["-c", "copy"]),
        ("index_last.mp4", ["-vf", "noise=alls=9:allf=t", "-crf", 10, "-preset", "ultrafast"]),
        ("anamorphic.mkv", ["-vf", "setsar=1,scale=160:240"]),
    ],
)
def test_a_pipe_gives_the_frames_that_a_file_does(numbered, tmp_path, name, options):
    ffmpeg("-i", numbered, *options, tmp_path / name)
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[(tmp_path / name).read_bytes()]).start()
    footage = open_footage(pipe)
    assert read(footage) == EXPECTED
    assert (footage.coverage.end_s, footage.coverage.damage) == (pytest.approx(6), None)


def test_a_url_is_opened_once_and_its_password_is_not_kept(ts):
    with served(ts) as address:
        footage = open_footage(f"http://admin:secret@{address}/cam?token=secret", (1, 3))
        assert read(footage) == EXPECTED[4:10]
    assert (footage.name, footage.coverage.end_s, footage.coverage.damage) == (
        f"http://{address}/cam",
        3,
        None,
    )


@pytest.mark.parametrize("stalls", [False, True])
def test_a_stream_that_breaks_off_is_partial(numbered, monkeypatch, stalls):
    monkeypatch.setattr(process, "STALL_TIMEOUT_S", 2)
    whole = ffmpeg("-i", numbered, "-c", "copy", "-f", "matroska", "-")
    with served(whole[: len(whole) * 19 // 20], len(whole), stalls) as address:
        footage = open_footage(f"http://{address}/cam")
        assert read(footage)
    assert footage.coverage.damage and footage.coverage.end_s < 6


def test_a_url_that_gives_no_video_says_so_and_opens_no_file(numbered):
    for body in b"<html>Log in</html>", f"ffconcat version 1.0\nfile file:{numbered}\n".encode():
        with served(body) as address, pytest.raises(ArtstvgError, match="no video") as caught:
            read(open_footage(f"http://admin:secret@{address}/a.mp4"))
        assert "secret" not in str(caught.value)


def test_the_callers_frames_are_sampled_copied_and_checked():
    buffer = np.zeros((24, 32, 3), np.uint8)

    def camera():
        for number in range(150):
            buffer[:] = number
            yield number / RATE, buffer

    footage = IterableFootage(camera(), WHOLE)
    assert [frame.rgb[0, 0, 0] for frame in list(footage.frames(3.2, max))] == EXPECTED
    assert (footage.size_px, footage.coverage.end_s) == ((32, 24), pytest.approx(6))
    faults = {
        "no frame": [],
        "must rise": [(1, buffer), (1, buffer)],
        "uint8": [(0, buffer / 255)],
        "size": [(0, buffer), (1, buffer[1:])],
    }
    for cause, pairs in faults.items():
        with pytest.raises(ArtstvgError, match=cause):
            list(IterableFootage(pairs, WHOLE).frames(3.2, max))


def test_live_prints_a_hit_while_the_pipe_is_open_and_ctrl_c_keeps_it(
    backbones, verifier, bikes, tmp_path
):
    search = subprocess.Popen(
        [*ARTSTVG, "ground", "-", "a cyclist in a helmet", "--live", "-o", tmp_path],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    )
    # It states its length, so that however slow this machine is, no sample is left out.
    cyclist_then_nothing = "trim=4.2:5.4,setpts=PTS-STARTPTS,tpad=stop_duration=9"
    search.stdin.write(ffmpeg("-i", bikes, "-vf", cyclist_then_nothing, "-t", 10, "-f", "flv", "-"))
    search.stdin.flush()
    event = json.loads(search.stdout.readline())
    os.killpg(search.pid, signal.SIGINT)  # as a terminal sends it: to ffmpeg too
    assert search.wait(60) == 130 and b"Traceback" not in search.stderr.read()
    result = Result.load(tmp_path / "stream.json")
    assert result.status == "partial" and "stopped" in result.damage
    assert event["start"] <= 0.4 and 0.8 < event["end"] <= 1.5 <= result.examined.end <= 10.2
    assert result.hits[0].tube.score == event["score"] and event["verified"]
