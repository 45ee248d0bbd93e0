"""Clips that are safe to share."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest
from helpers import assert_refused, ffmpeg, invoke, read_all, result_for, tube

from artstvg_cli.core.results import Bystander, Other, TimedBox, TimedStep, Tube
from artstvg_cli.outputs.review.identity import hit_ids
from artstvg_cli.video import probe
from artstvg_cli.video.process import ffmpeg_path


@pytest.fixture(scope="module")
def chequered(tmp_path_factory):
    """Fine detail everywhere, a sound, and a place."""
    path = tmp_path_factory.mktemp("clips") / "phone.mov"
    detail = "255*mod(floor(X/4)+floor(Y/4),2)"
    picture = f"color=s=320x240:r=25:d=6,format=gray,geq='{detail}'"
    tags = "location", "com.apple.quicktime.location.ISO6709"
    ffmpeg(
        *("-f", "lavfi", "-i", picture, "-f", "lavfi", "-i", "sine=d=6", "-pix_fmt", "yuv420p"),
        *(x for tag in tags for x in ("-metadata", f"{tag}=+48.8584+002.2945/")),
        *("-metadata:s:v", "handler_name=at +48.8584", "-movflags", "use_metadata_tags", path),
    )
    return path


def clip_of(video, folder, found, *options):
    result_for(video, found).save(folder / "r.json")
    done = invoke("export", folder / "r.json", "-f", "clips", "-o", folder / "clips", *options)
    assert done.returncode == 0, done.stderr
    (path,) = (folder / "clips").iterdir()
    return path


def sharp_box(rgb):
    ys, xs = np.nonzero(np.abs(np.diff(rgb[..., 1].astype(int), axis=1)) > 150)
    return [xs.min(), ys.min(), xs.max(), ys.max()] if len(xs) else None


def test_a_spotlight_shows_only_the_subject_and_nothing_where_it_has_no_box(chequered, tmp_path):
    found = replace(tube(2, 4), gaps=((2.8, 3.2),))
    (key,) = hit_ids(result_for(chequered, found)).values()
    longer = f'{{"review": 2, "decisions": [{{"id": "{key}", "span": [2, 4.4]}}]}}'
    (tmp_path / "a.review").write_text(longer)
    options = "--spotlight", "--handles", 0.4, "--review", tmp_path / "a.review"
    frames = read_all(clip_of(chequered, tmp_path, found, *options))
    boxes = {40 + n: sharp_box(frame.rgb) for n, frame in enumerate(frames)}
    assert [n for n in boxes if boxes[n]] == [*range(50, 71), *range(80, 100)] and 119 in boxes
    assert all(x == pytest.approx([100, 100, 200, 200], abs=5) for x in boxes.values() if x)
    assert np.ptp(frames[0].rgb[:, 160, 1]) < 12  # the squares were black and white


def test_a_spotlight_waits_for_a_subject_who_enters(chequered, tmp_path):
    entering = replace(tube(2, 3), start=1, steps=(TimedStep("enter", "enters", 1, 3),))
    frames = read_all(clip_of(chequered, tmp_path, entering, "--spotlight"))
    assert [25 + n for n, frame in enumerate(frames) if sharp_box(frame.rgb)] == [*range(50, 75)]


def test_a_spotlight_hides_whoever_passes_through_the_box(chequered, tmp_path):
    passing = replace(tube(1, 5), bystanders=(Bystander(2.8, 3.1, (160, 90, 220, 210)),))
    frames = read_all(clip_of(chequered, tmp_path, passing, "--spotlight"))
    right_edges = {25 + n: sharp_box(frame.rgb)[2] for n, frame in enumerate(frames)}
    assert all(right_edges[n] < 160 for n in range(63, 85))
    assert all(right_edges[n] == 195 for n in (*range(25, 62), *range(86, 125)))


def test_a_spotlight_keeps_every_participant_sharp_but_no_passer_by(chequered, tmp_path):
    partner = Other("a woman", tuple(TimedBox(t, (210, 100, 290, 200)) for t in (1, 5)))
    passer = Bystander(2.8, 3.1, (250, 90, 310, 210))
    pair = replace(tube(1, 5), others=(partner,), bystanders=(passer,))
    frames = read_all(clip_of(chequered, tmp_path, pair, "--spotlight"))
    assert sharp_box(frames[0].rgb) == pytest.approx([100, 100, 290, 200], abs=6)
    assert 210 < sharp_box(frames[50].rgb)[2] < 250


def test_a_spotlight_ends_with_the_last_box_as_someone_else_may_then_be_there(chequered, tmp_path):
    frames = read_all(clip_of(chequered, tmp_path, replace(tube(1, 2), end=2.2), "--spotlight"))
    assert [25 + n for n, frame in enumerate(frames) if sharp_box(frame.rgb)] == [*range(25, 51)]


def test_a_followed_subject_stays_in_a_crop_that_does_not_shake(tmp_path):
    picture = "color=s=320x240:r=25:d=6,format=gray,geq='X*0.75'"  # its grey says where a crop is
    ffmpeg("-f", "lavfi", "-i", picture, "-pix_fmt", "yuv420p", ramp := tmp_path / "ramp.mp4")
    times_s = np.arange(0, 6.1, 0.3)
    lefts = 10 + 42 * times_s + 8 * (-1) ** np.arange(len(times_s))
    boxes = (TimedBox(t, (x, 60, x + 40, 200)) for t, x in zip(times_s, lefts, strict=True))
    found = Tube(0, 6, 0.9, tuple(boxes), True)
    frames = read_all(clip_of(ramp, tmp_path, found, "--follow", "9:16"))
    assert frames[0].rgb.shape == (240, 134, 3)
    centres = np.array([frame.rgb.mean() / 0.75 for frame in frames])
    subject = found.boxes_at([frame.time_s for frame in frames])[:, [0, 2]]
    assert np.abs(subject - centres[:, None]).max() < 134 / 2
    steps = np.diff(centres[::5])  # the subject's own are from -2 to 19
    assert steps.min() > -1 and steps.max() < 12 and np.ptp(centres) > 170


@pytest.mark.parametrize(
    "options", [(), ("--mute",), ("--boxes", "--spotlight", "--follow", "1x1")]
)
def test_a_clip_has_no_location_and_has_sound_unless_it_is_muted(chequered, tmp_path, options):
    def tags(path):
        return subprocess.run([ffmpeg_path(), "-i", path], capture_output=True, text=True).stderr

    clip = clip_of(chequered, tmp_path, tube(1, 2), *options)
    assert "48.8584" in tags(chequered) and b"48.8584" not in clip.read_bytes()
    assert "location" not in tags(clip).replace(str(clip), "")
    assert bool(probe(clip).sounds) == ("--mute" not in options)


def test_a_private_export_replaces_the_plain_clips(chequered, tmp_path):
    clip_of(chequered, tmp_path, tube(1, 2))
    first = read_all(clip_of(chequered, tmp_path, tube(1, 2), "--spotlight"))[0]
    assert sharp_box(first.rgb)[0] > 90


def test_options_that_would_do_nothing_are_refused():
    assert_refused(invoke("export", "--spotlight"), 2, "clips")
    for shape in "tall", "9:0", "0:0", "100:1":
        assert_refused(invoke("export", "-f", "clips", "--follow", shape), 2, shape, "9:16")
