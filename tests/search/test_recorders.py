"""Footage as recorders keep it, with the real models."""

import pytest
from helpers import ffmpeg


@pytest.fixture(scope="module")
def stills(bikes, tmp_path_factory):
    """A cyclist, who fills the middle of a picture. Someone small is behind him."""
    folder = tmp_path_factory.mktemp("stills")
    ffmpeg("-ss", 4.7, "-i", bikes, "-frames:v", 1, "-vf", "crop=240:272:310:0", folder / "a.png")
    return folder


def filmed(stills, path, filters):
    still = "-loop", 1, "-r", 10, "-t", 6, "-i", stills / "a.png"
    ffmpeg(*still, "-vf", filters, "-pix_fmt", "yuv420p", path)
    return path


NIGHT = "hue=s=0:enable='gte(t,3)',eq=gamma=1.5:contrast=0.8:enable='gte(t,3)'"
LIGHTS = {
    "night vision": NIGHT,
    "a dark moment and a bright one": NIGHT
    + ",eq=brightness=-1:enable='between(t,2.5,3)',eq=brightness=0.4:enable='between(t,3,3.5)'",
    "headlights": "format=yuv420p,geq=cb='cb(X,Y)':cr='cr(X,Y)':"
    "lum='min(255,lum(X,Y)*(0.4+1.8*exp(-pow((X-W*mod(T,2)/2)/60,2))))'",
}


@pytest.mark.parametrize("light", LIGHTS)
def test_a_jump_in_the_light_splits_nobody(first_pass, stills, tmp_path, light):
    video = filmed(stills, tmp_path / "a.mp4", LIGHTS[light])
    (answer,) = first_pass.ground(video, "a person").results
    tall = (tube for tube in answer.tubes if tube.boxes[0].box[3] - tube.boxes[0].box[1] > 200)
    assert [(tube.start, tube.end, tube.kind) for tube in tall] == [(0, 6, "person")]


def test_three_alike_side_by_side_are_three_hits_and_words_still_pick_one(
    session, stills, tmp_path
):
    video = filmed(stills, tmp_path / "a.mp4", "split=3,hstack=3,trim=end=2")
    every, left = session.ground(video, ["a man in a helmet", "the man on the left"]).results
    assert sorted(tube.boxes[0].box[0] // 240 for tube in every.tubes) == [0, 1, 2]
    assert len({tube.subject for tube in every.tubes}) == 3
    (chosen,) = left.tubes  # and both queries agree on him
    assert chosen.boxes[0].box[0] < 240
    (same,) = (tube for tube in every.tubes if tube.subject == chosen.subject)
    assert same.boxes_at(1) == pytest.approx(chosen.boxes_at(1), abs=10)


def test_someone_who_takes_anothers_place_is_another(first_pass, bikes, tmp_path):
    """Their boxes are the same, as where a recorder has left out the time between two visitors."""
    graph = (
        "trim=end_frame=1,crop=170:272:340:0,tpad=stop=99:stop_mode=clone,"
        "negate=enable='gte(t,2.1)',pad=480:300:150:14:gray"
    )
    ffmpeg("-ss", 4.7, "-i", bikes, "-vf", graph, video := tmp_path / "a.mp4")
    result = first_pass.ground(video, "a person", threshold=0.2)
    first = min(result.results[0].tubes, key=lambda tube: (tube.start, -tube.score))
    assert first.end == pytest.approx(2.1, abs=0.2)
    assert first.subject not in {x.subject for x in result.results[0].tubes if x.start > 1}
