"""An answer belongs to the footage that it names, whatever a recorder does meanwhile."""

import shutil
from fractions import Fraction

import numpy as np
import pytest
from helpers import ffmpeg
from toys import ToyVerifier, frames, toy_session

from artstvg_cli import ArtstvgError, render
from artstvg_cli.core.listener import Listener
from artstvg_cli.outputs.annotated import write_annotated
from artstvg_cli.runtime.cache import Cache
from artstvg_cli.search.options import Search
from artstvg_cli.video import probe, write_mp4

QUERY = "a red square"


@pytest.fixture
def current(tmp_path, monkeypatch):
    """`current.mp4` has a red square, as has `copy.mp4`. In `other.mp4` it is green."""
    monkeypatch.setenv("ARTSTVG_CACHE_DIR", str(tmp_path / "cache"))
    for name, order in ("current", [0, 1, 2]), ("other", [1, 0, 2]):
        pictures = (np.ascontiguousarray(rgb[..., order]) for _, rgb in frames())
        write_mp4(tmp_path / f"{name}.mp4", pictures, (160, 120), Fraction(10))
    shutil.copy(tmp_path / "current.mp4", tmp_path / "copy.mp4")
    return tmp_path / "current.mp4"


def rotate(path):
    path.rename(path.with_name("old.mp4"))
    shutil.copy(path.with_name("other.mp4"), path)


def overwrite(path):
    shutil.copy(path.with_name("other.mp4"), path)


def search(path, moment, change):
    """`change` is called once, at that moment of the search."""
    asked, waiting = Search.parse(QUERY, {}), [change]

    def now(*_):
        while waiting:
            waiting.pop()()

    footage = asked.open(path)
    if moment == "opened":
        now()
    listener = Listener() if moment == "opened" else Listener(**{moment: now})
    return toy_session().search(footage, asked.request, listener)


@pytest.mark.parametrize("moment", ["opened", "on_progress", "on_verifying"])
@pytest.mark.parametrize("change", [rotate, overwrite])
def test_other_footage_under_its_name_is_refused_and_spoils_no_later_search(
    current, moment, change
):
    with pytest.raises(ArtstvgError, match=r"current\.mp4.*replaced"):
        search(current, moment, lambda: change(current))
    copy = current.with_name("copy.mp4")
    assert toy_session().ground(copy, QUERY) == toy_session(cache=False).ground(copy, QUERY)
    assert toy_session().ground(copy, QUERY).hits and not toy_session().ground(current, QUERY).hits


def test_a_picture_of_a_sequence_that_is_replaced_is_noticed(current, tmp_path):
    ffmpeg("-i", current, "-r", 1, pattern := tmp_path / "%d.png")
    with pytest.raises(ArtstvgError, match=r"4\.png.*replaced"):
        search(
            pattern,
            "opened",
            lambda: ffmpeg(
                "-i", tmp_path / "other.mp4", "-ss", 3, "-frames:v", 1, tmp_path / "4.png"
            ),
        )


def test_a_file_that_grows_is_answered_and_its_shorter_self_does_not_get_its_end(current, tmp_path):
    whole = ffmpeg(
        "-i",
        current,
        "-vf",
        "noise=alls=9:allf=t",
        "-g",
        5,
        "-bf",
        0,
        "-c:v",
        "libx264",
        "-f",
        "mpegts",
        "-",
    )
    for name in "cam.ts", "short.ts":
        (tmp_path / name).write_bytes(whole[: len(whole) // 940 * 188])
    asked, session = Search.parse(QUERY, {}), toy_session(verifier=ToyVerifier())
    footage = asked.open(tmp_path / "cam.ts")
    assert footage.sha256
    (tmp_path / "cam.ts").write_bytes(whole)
    assert session.search(footage, asked.request).hits and not Cache().usage().videos
    assert not session.ground(tmp_path / "short.ts", QUERY).hits


def test_the_mp4_is_not_cut_from_a_file_that_has_taken_the_name(current, tmp_path):
    source, result = probe(current), toy_session().ground(current, QUERY)
    rotate(current)
    with pytest.raises(ArtstvgError, match="replaced"):
        write_annotated(result, tmp_path / "x.mp4", full=False, known=source)
    with pytest.raises(ArtstvgError, match="changed"):
        render(result, tmp_path / "x.mp4")
    assert not (tmp_path / "x.mp4").exists()
