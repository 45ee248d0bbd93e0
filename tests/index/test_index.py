"""What a search makes of the cache."""

import json
import shutil
from contextlib import closing
from dataclasses import replace
from itertools import islice
from types import SimpleNamespace

import pytest
import torch
from helpers import ffmpeg, run

from artstvg_cli.runtime.cache import Cache
from artstvg_cli.search.checkpoint import load_checkpoint
from artstvg_cli.video import open_footage


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ARTSTVG_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def small(first_pass):
    """A session whose models see so little that they are quick."""
    model = load_checkpoint("open")
    encoder = replace(model.config.encoder, window_s=1.25, min_patches=40, max_patches=40)
    encoder = replace(encoder, appearance_crops=2, appearance_px=64)
    return first_pass.with_options(
        model=replace(model, config=replace(model.config, encoder=encoder))
    )


def assert_same(windows, expected):
    for window, other in zip(windows, expected, strict=True):
        torch.testing.assert_close(window._asdict(), other._asdict(), atol=1e-6, rtol=0)


@pytest.mark.parametrize("name", ["seeks.mp4", "cannot_seek.ts"])
def test_a_stopped_run_resumes_to_the_same_windows(small, bikes, tmp_path, monkeypatch, name):
    monkeypatch.setattr("artstvg_cli.index.window_builder.RESUME_EVERY_S", 1.875)
    source = replace(small.grounder.index, cache=Cache())
    # A still street with the film in one corner, so that patches are reused; and then the film.
    inset = "[0]trim=end_frame=1,tpad=stop=99:stop_mode=clone[a];[0]scale=200:-2[b];"
    joined = inset + "[a][b]overlay=shortest=1[c];[0]trim=end=4[d];[c][d]concat"
    ffmpeg("-i", bikes, "-filter_complex", joined, "-r", "30000/1001", tmp_path / name)
    whole = open_footage(tmp_path / name)
    expected = list(replace(source, cache=None).read(whole))
    for count in (3, 5, len(expected) - 1):
        with closing(source.read(open_footage(tmp_path / name))) as windows:
            assert_same(islice(windows, count), expected[:count])
    assert len(list(source.cache.folder.glob("*/*.chunk"))) >= 2 and not source.is_cached(whole)
    assert_same(source.read(open_footage(tmp_path / name)), expected)

    monkeypatch.setattr(source, "_encode", None)  # from here on, all must come from the cache
    moved = open_footage(shutil.copy(tmp_path / name, tmp_path / f"moved-{name}"))
    assert_same(reading := source.read(moved), expected)
    assert reading.coverage == whole.coverage and moved.latest_s < 0
    assert not replace(source, tracker=SimpleNamespace(name="another")).is_cached(moved)
    best = replace(source, config=replace(source.config, max_patches=384))
    with (tmp_path / name).open("ab") as file:
        file.write(b"\0")
    assert not best.is_cached(moved) and not source.is_cached(open_footage(tmp_path / name))


def test_index_fills_the_cache_and_clear_empties_it(artstvg, first_pass, bikes, tmp_path):
    (tmp_path / "bad.mp4").write_text("not a video")
    done = artstvg("index", tmp_path / "bad.mp4", bikes, "--end", 1, "--quality", "fast")
    assert done.returncode == 3 and "bad.mp4" in done.stderr and "indexed" in done.stdout
    assert first_pass.with_options(quality="fast").grounder.index.is_cached(
        open_footage(bikes, (0, 1))
    )
    facts = json.loads(run("cache", "info", "--json").stdout)
    assert facts["videos"] == 1 and facts["bytes"] > 10_000
    assert run("cache", "clear").returncode == 0 and Cache().usage() == (0, 0)
