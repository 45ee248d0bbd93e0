import numpy as np
import pytest
from helpers import read_all

from artstvg_cli.index.camera import camera_move, is_still, to_grey, without_lighting
from artstvg_cli.index.change import is_cut, is_relit, thumbnail
from artstvg_cli.index.colours import COLOURS, colour_shares
from artstvg_cli.index.palettes import palettes
from artstvg_cli.index.tracker import BoxTracker, Observations, greedy_matching


def people(*placed):
    """Look-alikes, each (x, colour)."""
    box = np.array([[x - 0.04, 0.3, x + 0.04, 0.6] for x, _ in placed])
    colours = np.eye(len(COLOURS))[[COLOURS.index(colour) for _, colour in placed]]
    ones = np.ones((len(placed), 2))
    return Observations(box, -ones[:, 0], ones / 2**0.5, colours, 1 / 3.2, 1.5)


def ids_of_first(frames, fps=3.2):
    """The track that each frame's first box lands in."""
    state = {}
    return [int(BoxTracker().update(state, x._replace(gap_s=1 / fps))[0]) for x in frames]


@pytest.mark.parametrize("fps", [2, 3.2, 10])
@pytest.mark.parametrize(("hidden_s", "is_kept"), [(2, True), (3, False)])
def test_a_track_outlives_the_same_seconds_at_any_rate(fps, hidden_s, is_kept):
    there, hidden = people((0.2, "red"), (0.9, "blue")), people((0.9, "blue"))
    ids = ids_of_first([there] * 5 + [hidden] * round(hidden_s * fps) + [there], fps=fps)
    assert (ids[-1] == ids[0]) == is_kept


def test_two_who_cross_keep_their_tracks():
    frames = [people((0.2 + 0.04 * t, "red"), (0.81 - 0.04 * t, "blue")) for t in range(16)]
    assert set(ids_of_first(frames)) == {0}


def test_a_track_survives_a_short_occlusion():
    frames = [people((0.1 + 0.04 * t, "red"), (0.9, "blue")) for t in range(12)]
    frames[5:9] = [people((0.9, "blue"))] * 4
    assert ids_of_first(frames) == [0] * 5 + [1] * 4 + [0] * 3


@pytest.mark.parametrize(("last_x", "is_kept"), [(0.96, False), (0.5, True)])
def test_one_who_walks_out_of_the_picture_ends_their_track(last_x, is_kept):
    """In the middle of the picture, the same absence is an occlusion."""
    there = [people((last_x - 0.03 * t, "red"), (0.1, "blue")) for t in reversed(range(6))]
    hidden = [people((0.1, "blue"))] * 3
    ids = ids_of_first([*there, *hidden, there[-1]])
    assert (ids[-1] == ids[0]) == is_kept


def test_one_who_stands_at_the_edge_and_is_missed_keeps_their_track():
    there = [people((0.96, "red"), (0.1, "blue"))] * 6
    ids = ids_of_first([*there, *[people((0.1, "blue"))] * 5, there[0]])
    assert ids[-1] == ids[0]


def test_matching_in_rounds_is_matching_one_pair_at_a_time():
    rng = np.random.default_rng(0)
    for _ in range(200):
        cost = rng.integers(0, 9, rng.integers(1, 8, 2)).astype(float)  # with many ties
        cost[cost > 6], expected = np.inf, {}
        for _, slot, row in sorted((x, *at) for at, x in np.ndenumerate(cost) if x < np.inf):
            if slot not in expected and row not in expected.values():
                expected[slot] = row
        assert dict(zip(*greedy_matching(cost), strict=True)) == expected


def test_a_track_goes_on_in_other_colours_only_if_the_light_has_jumped():
    before, after = [people((0.5, "red"))] * 4, people((0.5, "grey"))
    assert ids_of_first([*before, after, after])[-1] == 1
    assert ids_of_first([*before, after._replace(is_relit=True), after])[-1] == 0


@pytest.mark.parametrize(
    ("name", "rgb"),
    [
        ("red", (190, 30, 40)),
        ("blue", (30, 60, 170)),
        ("green", (40, 140, 60)),
        ("yellow", (235, 215, 40)),
        ("brown", (105, 70, 40)),
        ("white", (240, 238, 235)),
        ("grey", (125, 125, 130)),
        ("black", (20, 22, 28)),
    ],
)
def test_colours_get_their_names(name, rgb):
    picture = np.zeros((100, 100, 3), np.uint8)
    picture[:52] = rgb
    shares = colour_shares(picture, np.array([[0.0, 0, 1, 1]]))
    upper, lower = shares[0].argmax(-1).tolist()
    assert (COLOURS[upper], COLOURS[lower]) == (name, "black")


def test_a_new_exposure_or_a_pan_is_no_cut():
    scene, other = (
        np.random.default_rng(seed)
        .integers(60, 255, (9, 12, 3), np.uint8)
        .repeat(8, 0)
        .repeat(8, 1)
        for seed in (0, 1)
    )
    assert is_cut(scene, other, similarity=0.6, scene_score=0)
    assert is_cut(scene, other, similarity=0.95, scene_score=20)
    assert not is_cut(scene, scene // 2, similarity=0.6, scene_score=20)
    assert not is_cut(scene, np.roll(scene, 8, 1), 0.95, scene_score=3)


def test_one_view_in_another_light_is_told_from_another_view(bikes):
    first, *_, last = (thumbnail(frame.rgb) for frame in read_all(bikes, 1))
    night = (255 * (first.mean(-1, keepdims=True) / 255) ** 0.6).astype(np.uint8).repeat(3, -1)
    swept = (first * np.linspace(0.3, 1.6, 96)[:, None]).clip(0, 255).astype(np.uint8)
    assert all(is_relit(first, other) for other in (night, swept, first // 4, first * 0))
    assert not any(is_relit(first, other) for other in (first, last, np.roll(first, 9, 1)))


def test_look_alikes_keep_their_tracks_while_the_camera_jerks():
    pans = [0, 0, 0, 0.2, 0.2, 0, 0]
    frames = [people(*((x + pan, "red") for x in (0.4, 0.2, 0.6))) for pan in pans]
    moves = (np.array([[1, 0, shift], [0, 1, 0]]) for shift in np.diff(pans, prepend=0))
    ids = set(ids_of_first([x._replace(camera=y) for x, y in zip(frames, moves, strict=True)]))
    assert len(ids) == 1 < len(set(ids_of_first(frames)))


@pytest.mark.parametrize(("other", "is_kept"), [("blue", True), ("red", False)])
def test_only_one_who_is_unlike_the_rest_may_leap(other, is_kept):
    frames = [people((x, "red"), (0.9, other)) for x in (0.1, 0.1, 0.1, 0.5)]
    assert (len(set(ids_of_first(frames))) == 1) == is_kept


def test_movers_before_a_plain_background_do_not_move_the_camera():
    changed, cars = np.zeros((72, 96), bool), np.array([[0.1, 0.2, 0.4, 0.9], [0.6, 0.1, 0.9, 0.7]])
    changed[15:64, 10:38] = changed[8:50, 58:86] = True
    assert is_still(changed, cars) and not is_still(changed, cars[:1])


def test_a_sweeping_light_does_not_move_the_camera(bikes):
    grey, x = to_grey(read_all(bikes, 1)[0].rgb, 320), np.arange(320)
    lit = ((grey * (0.2 + 0.8 * np.exp(-(((x - at) / 45) ** 2)))).astype("u1") for at in (80, 160))
    np.testing.assert_allclose(camera_move(*map(without_lighting, lit)), np.eye(2, 3), atol=0.005)


def test_the_cameras_move_is_measured_and_a_cut_has_none(bikes):
    first, *_, last = (to_grey(frame.rgb, 640) for frame in read_all(bikes, 1))
    move = camera_move(first[:200, :320], first[20:220, 80:400])
    np.testing.assert_allclose(move, [[1, 0, -0.25], [0, 1, -0.1]], atol=0.01)
    assert camera_move(first[:200, :320], last[:200, :320]) is None


def test_palettes_tell_apart_clothes_that_have_the_same_basic_colours():
    def described(coat, light=1.0):
        picture = np.full((90, 30, 3), (60, 60, 65), np.uint8)
        picture[:50] = coat
        picture, box = (picture * light).astype(np.uint8), np.array([[0.0, 0, 1, 1]])
        palette = palettes(picture, box)[0].astype(float)
        return colour_shares(picture, box)[0].argmax(-1).tolist(), palette / 255

    (names, navy), (other_names, sky) = described((20, 30, 110)), described((120, 170, 240))
    assert names == other_names
    assert (navy * sky).sum(-1) == pytest.approx([0, 0, 0, 0.8, 1, 1], abs=0.2)
    assert (navy * described((20, 30, 110), light=1.1)[1]).sum(-1).min() > 0.9
