"""Zones, times of day and examples, as people give them."""

from datetime import datetime

import numpy as np
import pytest
from helpers import ffmpeg, number_of, result_for, tube
from PIL import Image

from artstvg_cli import ArtstvgError
from artstvg_cli.core.results import TimedBox, Tube
from artstvg_cli.core.time_of_day import camera_of, parse_time, recording_start
from artstvg_cli.core.tubes import parts_in_zones
from artstvg_cli.core.zones import Zone, Zones
from artstvg_cli.outputs.examples import read_example
from artstvg_cli.search.result import start_of
from artstvg_cli.video import open_footage

SIZE_PX = 200, 100
# Its foot point goes along the lower edge, 20 px a second.
WALKER = Tube(0, 10, 0.9, tuple(TimedBox(t, (20 * t, 0, 20 * t + 20, 100)) for t in range(10)))


def spans(wanted=(), ignored=(), gap_s=0):
    return [
        (t.start, t.end)
        for t in parts_in_zones(WALKER, Zones.parse(wanted, ignored), SIZE_PX, gap_s)
    ]


@pytest.mark.parametrize(
    "zone",
    [
        *("40,50,100,100", "100, 100, 40, 50", "20%,50%,50%,100%", "20 %, 50, 50 %, 900"),
        *("(40,50) (100,50) (100,100) (40,100)", (40, 50, 100, 100), np.array([40, 50, 100, 100])),
        [(40, 100), (70, 0), (100, 100)],
    ],
)
def test_a_hit_covers_the_time_that_the_foot_point_is_inside(zone):
    assert spans([zone]) == [(1.5, 4.5)]
    assert spans(ignored=[zone]) == [(0, 1.5), (4.5, 10)]


def test_zones_add_up_and_what_is_ignored_goes_first():
    assert spans(["0,0,200,90"]) == []  # the head is inside
    assert spans(["0,0,40,100", "160,0,100%,100%"], ["180,0,200,100"]) == [(0, 1.5), (7.5, 8.5)]
    assert spans(ignored=["40,0,60,100"], gap_s=1) == [(0, 10)]


@pytest.mark.parametrize(
    ("zone", "cause"),
    [
        *((x, "not a zone") for x in ("", "1,2,3", "1,2,3,4,5", "a,b,c,d", "9,9,nan,inf")),
        ("0.1,0.2,0.5,0.8", "with %"),
        ("10,20,50,80%", "on each"),
        ("10,20,10,80", "no area"),
        ("0,0,5,5,9,9", "no area"),
        ("0,0,5," + "9" * 400, "too large"),
        ("300,0,400,50", "outside its 200x100"),
    ],
)
def test_a_bad_zone_is_named(zone, cause):
    with pytest.raises(ArtstvgError, match=cause):
        Zones((Zone.parse(zone),)).require_in("v.mp4", SIZE_PX)


@pytest.mark.parametrize(
    "name",
    [
        *("VID_20240301_142530", "ch01_20240301142530_20240301143030", "2024_0301_142530_001F"),
        *("door 2024-03-01 14.25.30", "2024-03-01T14:25:30", "2024-03-01_14-25-30-cam2"),
        *(
            "Recording 2024-03-01 at 2.25.30\u202fPM",
            "2024.03.01-14h25m30s",
            "7-20240301-142530000",
        ),
    ],
)
def test_a_name_gives_the_time_of_day(name):
    assert recording_start(name, None, 9) == (datetime(2024, 3, 1, 14, 25, 30), "name", None)


@pytest.mark.parametrize("name", ["IMG_1234", "2024-03-01", "20241301_142530", "9920240301142530"])
def test_nothing_is_guessed(name):
    assert recording_start(name, "1970-01-01T00:00:00.000000Z", 9) is None


def test_the_flag_goes_before_the_name_and_that_before_creation_time(numbered, tmp_path):
    def began(name, given=None):
        stated = "creation_time=2024-03-01T13:25:30Z"
        ffmpeg("-i", numbered, "-c", "copy", "-metadata", stated, tmp_path / name)
        at, source, doubt = start_of(open_footage(tmp_path / name), parse_time(given))
        return at.isoformat(), source, bool(doubt)

    assert began("a.mp4") == began("a.mkv") == ("2024-03-01T13:25:30+00:00", "creation_time", False)
    assert began("20240301_142530.mp4") == ("2024-03-01T14:25:30", "name", False)
    assert began("20230301_142530.mp4") == ("2023-03-01T14:25:30", "name", True)
    assert began("20240301_142530.mp4", "2020-02-02 02:02") == (
        "2020-02-02T02:02:00",
        "given",
        False,
    )
    for given in ("yesterday", "2024-03-01", "03/01/2024 14:25"):
        with pytest.raises(ArtstvgError, match="write it as"):
            parse_time(given)


@pytest.mark.parametrize("name", ["PXL_20240301_142530123", "trip PXL_20240301_142530123.TS"])
def test_a_pixel_phones_name_is_in_utc(name):
    assert recording_start(name, None, 9).at.isoformat() == "2024-03-01T14:25:30.123000+00:00"


def test_a_creation_time_that_is_stated_twice_is_read(numbered, tmp_path):
    twice = "creation_time=2024-03-01T13:25:30.000000Z;2024-03-01T13:25:31.000000Z"
    ffmpeg("-i", numbered, "-c", "copy", "-metadata", twice, tmp_path / "a.nut")
    began = start_of(open_footage(tmp_path / "a.nut"))
    assert began.at.isoformat() == "2024-03-01T13:25:30+00:00"


def test_a_camera_is_a_path_without_its_dates_and_counters():
    assert camera_of("/r/2024-03-01/door_20240301_235900.mp4") == camera_of(
        "/r/2024-03-02/door_20240302_000000.mp4"
    )
    assert camera_of("/r/part001.mp4") == camera_of("/r/part002.mp4")
    assert camera_of("/r/ch01_20240301142530.dav") != camera_of("/r/ch02_20240301142530.dav")


def test_a_phones_photo_is_read_upright(tmp_path):
    upright, exif = np.zeros((60, 40, 3), np.uint8), Image.Exif()
    upright[:30], exif[274] = (250, 0, 0), 6
    Image.fromarray(np.rot90(upright)).save(tmp_path / "照片.JPG", exif=exif)
    (view,) = read_example(tmp_path / "照片.JPG").images
    assert np.abs(view.rgb.astype(int) - upright).mean() < 5


def test_a_hit_gives_several_views_with_its_box(numbered, tmp_path):
    boxes = tuple(TimedBox(t / 5, (80, 60, 160, 240)) for t in range(10, 20))
    result_for(numbered, tube(0, 1), Tube(2, 4, 0.8, boxes)).save(tmp_path / "r.json")
    example = read_example(f"{tmp_path}/r.json#2")
    assert example.name == "r.json#2" and example.images[0].box == (0.25, 0.25, 0.5, 1)
    assert [number_of(view.rgb) for view in example.images] == [55, 65, 75, 85, 95]
    for suffix, cause in (("#3", "no hit 3"), ("#0", "no hit 0"), ("", "which of its hits")):
        with pytest.raises(ArtstvgError, match=cause):
            read_example(f"{tmp_path}/r.json{suffix}")


@pytest.mark.parametrize("kind", ["jpg", "png"])
@pytest.mark.parametrize("kept", [0, 0.01, 0.5])
def test_a_broken_picture_is_refused_in_silence(tmp_path, capfd, kind, kept):
    path = tmp_path / f"a.{kind}"
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (99, 99, 3), np.uint8)).save(path)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(ArtstvgError, match=f"a.{kind}: not a whole"):
        read_example(path)
    assert capfd.readouterr().err == ""
