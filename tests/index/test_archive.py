"""An indexed archive: the table of visits, and what `index` keeps. It runs the real models."""

import json
import math
import shutil
from dataclasses import replace

import pytest
import torch
from helpers import assert_refused, ffmpeg, run

from artstvg_cli.index.store import Index
from artstvg_cli.runtime.cache import CAP_VARIABLE, Cache
from artstvg_cli.runtime.device import Runtime
from artstvg_cli.search.order import likeliest_first
from artstvg_cli.video import open_footage

THERE, ABSENT = "a man on a bike", "a giraffe"


@pytest.fixture(scope="module")
def indexed(artstvg, bikes, tmp_path_factory):
    """A folder with `footage`, and the `cache` in which that was indexed with no room at all."""
    root = tmp_path_factory.mktemp("archive")
    (root / "footage").mkdir()
    ffmpeg("-ss", 4, "-i", bikes, "-t", 1.4, root / "footage/cyclist.mp4")
    ffmpeg("-f", "lavfi", "-i", "color=gray:s=160x120:d=1", root / "footage/wall.mp4")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ARTSTVG_CACHE_DIR", str(root / "cache"))
        patch.setenv(CAP_VARIABLE, "0")
        patch.setattr("artstvg_cli.core.files._COARSEST_CLOCK_NS", 0)
        assert artstvg("index", root / "footage").returncode == 0
    return root


@pytest.fixture
def footage(indexed, tmp_path, monkeypatch):
    """Each test gets its own copy of the cache."""
    monkeypatch.setenv("ARTSTVG_CACHE_DIR", str(shutil.copytree(indexed / "cache", tmp_path / "c")))
    monkeypatch.setattr("artstvg_cli.core.files._COARSEST_CLOCK_NS", 0)
    return indexed / "footage"


def answers(session, footage, *queries):
    return {x.path.stem: x.result for x in session.with_options().ground_folder(footage, queries)}


def test_a_file_that_cannot_hold_the_subject_is_not_opened_and_answers_as_it_does_alone(
    agreeing, footage, monkeypatch
):
    uncached = agreeing.with_options(cache=False).ground(footage / "cyclist.mp4", [ABSENT, THERE])
    absent, there = uncached.results
    assert there.tubes and not (absent.tubes or absent.possible) and absent.best_rejected.boxes
    assert answers(agreeing, footage, ABSENT, THERE)["cyclist"] == uncached

    monkeypatch.setattr("artstvg_cli.video.process.running", None)  # no ffmpeg,
    monkeypatch.setattr("artstvg_cli.runtime.cache.Entry.read", None)  # and no windows
    result = answers(agreeing, footage, ABSENT)["cyclist"]
    assert (result.video, result.examined) == (uncached.video, uncached.examined)
    assert result.results[0] == replace(
        absent, best_rejected=replace(absent.best_rejected, number=1)
    )


def test_the_likeliest_file_comes_first_then_what_is_not_indexed_and_last_what_is_ruled_out(
    artstvg, first_pass, footage, bikes, tmp_path
):
    folder = tmp_path / "archive"
    folder.mkdir()
    shutil.copy(footage / "wall.mp4", folder / "a wall.mp4")
    ffmpeg("-ss", 6, "-i", bikes, "-t", 0.7, folder / "fence.mp4")
    shutil.copy(footage / "cyclist.mp4", folder / "rider.mp4")
    assert artstvg("index", folder / "a wall.mp4", folder / "rider.mp4").returncode == 0
    assert [*answers(first_pass, folder, THERE)] == ["rider", "fence", "a wall"]


def test_a_clear_match_does_not_wait_for_the_rest_of_the_table():
    evidence, read = {"weak": 1, "clear": 9, "fair": 3, "new": None, "empty": -math.inf}, []
    order = likeliest_first(evidence, lambda name: read.append(name) or evidence[name])
    assert (next(order), read) == ("clear", ["weak", "clear"])
    assert [*order] == ["fair", "weak", "new", "empty"]


def test_a_video_that_holds_the_category_is_searched_however_ill_the_words_fit(first_pass, footage):
    checkpoint = first_pass.open_grounder.models.checkpoint
    strict = replace(checkpoint.config.screening, min_evidence=100)
    model = replace(checkpoint, config=replace(checkpoint.config, screening=strict))
    queries = THERE, "a helmet", ABSENT
    man, thing, giraffe = (
        first_pass.with_options(model=model).ground(footage / "cyclist.mp4", queries).results
    )
    assert man.tubes and thing.top.score > 0 and giraffe.top.score == 0


def test_a_low_threshold_is_not_screened(first_pass, footage):
    session = first_pass.with_options()
    assert session.ground(footage / "cyclist.mp4", ABSENT, threshold=0).results[0].tubes


@pytest.mark.parametrize("harm", ["removed", "overwritten", "altered"])
def test_the_table_is_made_again_from_the_entries(first_pass, footage, monkeypatch, harm):
    expected, path = answers(first_pass, footage, ABSENT), Cache().visits.path
    if harm == "removed":
        path.unlink()
    elif harm == "overwritten":
        path.write_bytes(bytes(range(256)) * 99)
    else:
        path.write_bytes(path.read_bytes().replace(b"embedding", b"embeddinG"))
    monkeypatch.setattr(Index, "_encode", None)
    assert answers(first_pass, footage, ABSENT) == expected
    assert len(Cache().visits.names()) == 2


def test_an_index_made_on_one_device_serves_another(first_pass, footage):
    index = replace(first_pass.grounder.index, cache=Cache())
    on_gpu = replace(index, runtime=Runtime(torch.device("cuda"), torch.bfloat16))
    assert on_gpu.is_cached(open_footage(footage / "cyclist.mp4"))


def test_what_index_keeps_stays_until_it_is_cleared(first_pass, footage, bikes, monkeypatch):
    def kept():
        return [one["path"] for one in json.loads(run("cache", "info", "--json").stdout)["kept"]]

    monkeypatch.setenv(CAP_VARIABLE, "0")
    first_pass.with_options().ground(bikes, THERE, end=0.3)  # it finds no room, and makes none
    assert Cache().usage().videos == 2
    assert kept() == [str(footage / "cyclist.mp4"), str(footage / "wall.mp4")]
    assert str(footage / "wall.mp4") in run("cache", "info").stdout

    assert "1 video" in run("cache", "clear", "wall.mp4", cwd=footage).stdout
    assert kept() == [str(footage / "cyclist.mp4")] and len(Cache().visits.names()) == 1
    assert_refused(run("cache", "clear", footage / "wall.mp4"), 1, "wall.mp4", "nothing")
    assert "1 video" in run("cache", "clear", footage).stdout
    assert Cache().usage() == (0, 0) and not Cache().visits.names()


def test_a_copy_keeps_a_shared_index_and_a_replaced_file_lets_its_old_one_go(
    artstvg, footage, tmp_path
):
    copy = shutil.copy(footage / "cyclist.mp4", tmp_path / "copy.mp4")
    assert artstvg("index", copy).returncode == run("cache", "clear", footage).returncode == 0
    (before,) = Cache().kept.all().values()
    assert Cache().usage().videos == 1
    assert artstvg("index", shutil.copy(footage / "wall.mp4", copy)).returncode == 0
    (after,) = Cache().kept.all().values()
    assert len(after) == 1 and after != before
