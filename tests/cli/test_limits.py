"""Files that are small on disk and vast in memory, under a cap on memory and on time."""

import os
import resource
import struct
import subprocess
import zlib

import pytest
from helpers import ARTSTVG, assert_refused, ffmpeg, result_for

from artstvg_cli import ArtstvgError
from artstvg_cli.core.pace import PaceConfig
from artstvg_cli.core.settings import configure
from artstvg_cli.errors import memory_explained

CAP_BYTES, CAP_CPU_S = 900 << 20, 60


def capped(*arguments, cwd):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))
        resource.setrlimit(resource.RLIMIT_CPU, (CAP_CPU_S, CAP_CPU_S))

    command = [*ARTSTVG, *map(str, arguments)]
    threads = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # each takes memory of its own
    return subprocess.run(
        command, cwd=cwd, env=threads, preexec_fn=cap, capture_output=True, text=True
    )


def png(side_px):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    head = chunk(b"IHDR", struct.pack(">IIBBBBB", side_px, side_px, 1, 0, 0, 0, 0))
    rows = zlib.compress(bytes((side_px // 8 + 1) * side_px), 1)
    return b"\x89PNG\r\n\x1a\n" + head + chunk(b"IDAT", rows) + chunk(b"IEND", b"")


def test_a_vast_picture_is_refused_from_its_header(numbered, tmp_path):
    (tmp_path / "stills").mkdir()
    for name in "vast.png", "stills/1.png", "stills/2.png", "stills/3.png":
        (tmp_path / name).write_bytes(png(32000))
    jpeg = ffmpeg("-i", numbered, "-frames:v", 1, "-f", "mjpeg", "-")
    jpeg = jpeg.replace(struct.pack(">BHH", 8, 240, 320), struct.pack(">BHH", 8, 32000, 32000), 1)
    (tmp_path / "vast.jpg").write_bytes(jpeg)
    for arguments in (
        ["vast.png", "a car"],
        ["vast.jpg", "a car"],
        ["stills/%d.png", "a car"],
        [numbered, "--like", "vast.png"],
    ):
        assert_refused(capped("ground", *arguments, cwd=tmp_path), 1, "32000x32000", "limit")


def test_a_picture_that_memory_cannot_hold_gets_one_line(numbered, tmp_path):
    (tmp_path / "large.png").write_bytes(png(16384))
    assert_refused(capped("ground", numbered, "--like", "large.png", cwd=tmp_path), 1, "memory")


@pytest.mark.parametrize(
    ("text", "cause"),
    [("[" * 100_000 + "]" * 100_000, "too deeply"), ("9" * 5000, "")],
    ids=["deep", "long number"],
)
def test_json_that_python_cannot_read_gets_one_line(numbered, tmp_path, text, cause):
    result_for(numbered).save(tmp_path / "r.json")
    (tmp_path / "odd.jsonl").write_text(text)
    for arguments in (
        ["export", "odd.jsonl"],
        ["export", "r.json", "--review", "odd.jsonl"],
        ["eval", "--dataset", "odd.jsonl"],
    ):
        assert_refused(capped(*arguments, cwd=tmp_path), 1, "odd.jsonl", cause)


def test_a_large_file_in_the_place_of_a_text_gets_one_line(numbered, tmp_path):
    for size_bytes, cause in (3 * 10**9, "limit"), (15 * 10**8, "memory"):
        with (tmp_path / "large").open("wb") as file:
            file.truncate(size_bytes)
        assert_refused(capped("export", "large", cwd=tmp_path), 1, "large", cause)
    assert_refused(capped("ground", numbered, "--queries", "large", cwd=tmp_path), 1, "limit")


def test_deep_settings_get_one_line(tmp_path):
    (tmp_path / "deep.toml").write_text("a = " + "[" * 5000 + "]" * 5000)
    with pytest.raises(ArtstvgError, match=r"deep\.toml: .*too deeply"):
        configure(PaceConfig(), [tmp_path / "deep.toml"], [])


def test_torchs_own_way_to_run_out_of_memory_is_explained():
    import torch

    with pytest.raises(ArtstvgError, match="not enough memory"), memory_explained():
        torch.empty(1 << 60, dtype=torch.uint8)
