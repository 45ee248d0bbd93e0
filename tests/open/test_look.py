"""The second look: its parts on made-up input, and the whole with the real models."""

import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import FIRST_PASS, assert_refused, ffmpeg, number_of, read_all, run, tube

from artstvg_cli.grounder import Listener
from artstvg_cli.models import load_grounder
from artstvg_cli.open.answers import Answers
from artstvg_cli.open.backbones.pictures import calibration_card, resize
from artstvg_cli.open.config import ModelConfig
from artstvg_cli.open.look import travel
from artstvg_cli.open.look.frames import Buffer, FileRecall
from artstvg_cli.open.look.judge import Examined, Findings, JudgeConfig
from artstvg_cli.open.look.second_look import SecondLook, SecondLookConfig
from artstvg_cli.open.look.verdicts import Inquiries, Inquiry
from artstvg_cli.open.look.verifier import Verifier, VerifierConfig
from artstvg_cli.open.look.views import view_times
from artstvg_cli.open.look.when import WhenConfig, occurrences
from artstvg_cli.open.query.claims import read_claims
from artstvg_cli.open.spans.subjects import Sighting, SubjectsConfig
from artstvg_cli.open.tracks.camera import to_grey
from artstvg_cli.queries import Search
from artstvg_cli.results import TimedBox, Tube
from artstvg_cli.runtime.device import PLAIN
from artstvg_cli.sampled import logit
from artstvg_cli.video import WHOLE, Frame, OwnFootage, open_footage

TIMES_S = np.arange(20) + 0.5
MARKED = "a café <image> <end_of_utterance> {0}"


def spans(action, subject=0.1, is_brief=True):
    subject = np.zeros(20) + subject
    found = occurrences(tube(0, 20), TIMES_S, subject + action, subject, is_brief, WhenConfig())
    return [(part.start, part.end) for part, _ in found]


def test_each_occurrence_of_an_action_gets_a_span():
    noise = np.random.default_rng(0).normal(0, 0.004, 20)
    twice = 0.04 * np.isin(np.arange(20), [3, 4, 5, 12, 13, 14, 15])
    assert spans(twice + noise) == [(3, 6), (12, 16)]
    assert spans(noise) == spans(0.0) == spans(twice, is_brief=False) == [(0, 20)]
    assert spans(2 * twice, is_brief=False) == [(3, 6), (12, 16)]


def test_a_subject_that_is_hidden_for_a_while_has_not_stopped():
    hidden = -0.08 * (TIMES_S // 4 == 2)
    assert spans(hidden, 0.1 + hidden) == [(0, 20)] != spans(hidden)


@pytest.mark.parametrize("stay_s", [1, 20, 3600])
def test_the_views_of_a_stay_are_bounded_and_cover_it(stay_s):
    boxes = tuple(TimedBox(n / 3.2, (0, 0, 9, 9)) for n in range(round(3.2 * stay_s)))
    times_s = view_times(Tube(0, stay_s, 1, boxes), 20, 3.2)
    assert min(len(boxes), 10) <= len(times_s) <= 20 and times_s[-1] > 0.6 * stay_s


@pytest.mark.parametrize("pan_px", [0, 14, -9])
@pytest.mark.parametrize(
    ("own_px", "true"), [(0, {"still"}), (9, {"moving", "right"}), (-9, {"moving", "left"})]
)
def test_travel_is_measured_against_the_background(pan_px, own_px, true):
    config, world = travel.TravelConfig(), calibration_card(480)
    thing, greys, boxes = 255 - calibration_card(200)[:90, :90], [], []
    for n in range(2):
        rgb, x = np.roll(world, n * pan_px, 1), 200 + n * (pan_px + own_px)
        rgb[200:290, x : x + 90] = thing
        greys.append(to_grey(rgb, config.side_px))
        boxes.append(np.array([x, 200, x + 90, 290]) / 480)
    steps = [travel.step(tuple(greys), np.array(boxes), 0.3, config)]
    for claim in ("still", "moving", "left", "right"):
        assert travel.contradiction(claim, steps, config) == (claim not in true), claim
    assert travel.step((0 * greys[0],) * 2, np.array(boxes), 0.3, config) is None


@pytest.mark.parametrize("name", ["seeks.mp4", "cannot_seek.ts"])
@pytest.mark.parametrize("start_s", [0, 1.7])
def test_a_file_gives_back_the_very_frames_that_were_sampled(numbered, tmp_path, name, start_s):
    ffmpeg("-stream_loop", 3, "-i", numbered, "-r", "30000/1001", tmp_path / name)
    footage = open_footage(tmp_path / name, (start_s, 23))
    sampled = [(round(f.time_s, 3), number_of(f.rgb)) for f in footage.frames(3.2, max)]
    wanted = [sampled[n] for n in (0, 2, 3, 32, 33, -1)]
    again = FileRecall(footage.info, 3.2, 1920).at([time_s for time_s, _ in wanted])
    assert [(frame.time_s, number_of(frame.rgb)) for frame in again] == wanted


def test_a_streams_buffer_keeps_only_the_latest_and_the_held():
    buffer = Buffer(latest_frames=3)
    for time_s in range(50):
        buffer.add(Frame(time_s, np.full((8, 8, 3), (200, 50, time_s), np.uint8)))
        buffer.hold({7})
        buffer.forget_old()
    kept = list(buffer.at(range(50)))
    assert [frame.time_s for frame in kept] == [*filter(buffer.has, range(50))] == [7, 47, 48, 49]
    assert kept[0].rgb[0, 0] == pytest.approx((200, 50, 7), abs=3)


def answer(scores, verdicts, limit=1000, is_live=False, is_behind=False, query="a van", **asked):
    """First-pass tubes ten seconds apart, and a verifier that has made up its mind."""
    tubes = [replace(tube(10 * n, 10 * n + 5, score=x), subject=n) for n, x in enumerate(scores)]
    tubes, told, examined = [replace(one, verified=False) for one in tubes], [], []

    def examine(candidates, *_):
        examined.extend(one.tube.start // 10 for one in candidates)
        return [
            [Examined(t, Findings(logit(np.array(t.score)), 0, 0.09, verdicts[t.subject], 0, 0))]
            for _, t, _ in candidates
        ]

    config = SecondLookConfig(max_candidates=limit)
    look = SecondLook(config, SimpleNamespace(examine=examine), 0.65, **asked)
    listener = Listener(on_hit=lambda _, hit: told.append(hit), is_live=is_live)
    queries = [SimpleNamespace(text=query, claims=read_claims(query))]
    answers = Answers(ModelConfig(threshold=0.65), queries, look.threshold, look, listener)
    builder = SimpleNamespace(tubes=lambda: sorted(tubes, key=lambda t: -t.score), timeline=str)
    builder.looks = {n: Sighting(np.eye(2)[n % 2], np.eye(2), np.zeros(2)) for n in range(50)}
    for one in tubes:
        answers.add(0, [one] * (one.score >= answers.keep_from), builder, (9, 9), is_behind)
    (result,) = answers.finish([builder], (9, 9))
    assert set(told) == set(result.tubes)
    return result, examined


def test_the_verdict_finds_what_was_missed_and_drops_what_was_wrong():
    result, examined = answer([0.6, 0.4, 0.1], [-6, 4, 4])
    assert [(t.start, t.verified) for t in result.tubes] == [(10, True)] and examined == [0, 1]
    result, _ = answer([0.9], [-6])
    assert result.tubes == result.possible == () and result.best_rejected.verified
    result, _ = answer([0.9], [-0.7])
    assert not result.tubes and result.possible == (result.best_rejected,)


@pytest.mark.parametrize("is_live", [False, True])
def test_no_number_of_wrong_ones_changes_a_right_ones_score(is_live):
    (alone,) = answer([0.4], [4], is_live=is_live)[0].tubes
    (among,) = answer([0.98] * 40 + [0.4], [-6] * 40 + [4], is_live=is_live)[0].tubes
    assert (among.start, among.score, among.verified) == (400, alone.score, True)


@pytest.mark.parametrize("is_live", [False, True])
def test_every_hit_is_verified_however_many_there_are(is_live):
    result, _ = answer([0.9] * 40, [4] * 39 + [-6], is_live=is_live, query="a van with no roof")
    assert [t.verified for t in result.tubes] == [True] * 39 and not result.warnings


def test_a_better_hit_marks_down_a_look_alike_beside_it_but_hardly_a_later_one():
    def found(start_s):
        candidates = (
            [Examined(tube(at_s, at_s + 5), Findings(first, 0, 0.09, 4, 0, 0))]
            for at_s, first in ((0, 3.5), (start_s, 0.5))
        )
        return [*map(JudgeConfig().is_found, JudgeConfig().in_turn(candidates))]

    assert (found(1), found(60)) == ([True, False], [True, True])


def test_a_hit_spares_the_far_weaker_ones():
    result, examined = answer([0.95, 0.9, 0.9, 0.5, 0.4], [4, -6, -6, -6, 4])
    assert examined == [0, 1, 2, 3] and len(result.tubes) == 1 and result.unexamined == 0


def test_those_past_the_limit_are_counted_and_never_found():
    result, examined = answer([0.9] * 40, [4] * 40, limit=6)
    assert len(examined) == len(result.tubes) == 6 and result.unexamined == 34
    assert "34 of its candidates" in result.warnings[0]
    assert all(t.score < JudgeConfig().threshold and not t.verified for t in result.possible)
    assert len(answer([0.9] * 40, [4] * 40, limit=6, has_limit=False)[0].tubes) == 40


def test_a_low_threshold_lets_in_no_unverified_hit():
    result, examined = answer([0.2, 0.1, 0.05, 0.01], [-6] * 4, threshold=0, top=2)
    assert examined == [0, 1] and [t.verified for t in result.tubes] == [True, True]


def test_live_keeps_to_a_budget_only_while_it_is_behind_and_says_so():
    result, examined = answer([0.9] * 12 + [0.1], [4, -6] + [4] * 10, is_live=True, is_behind=True)
    assert examined == [0, 1, 2, 6, 7, 8] and "6 of its candidates" in result.warnings[0]
    assert sorted(t.start // 10 for t in result.tubes) == [0, *range(2, 12)]
    assert sorted(t.start // 10 for t in result.tubes if t.verified) == [0, 2, 6, 7, 8]


def test_a_verdict_stands_only_for_the_same_subject_in_the_same_pose_at_another_time():
    def inquiry(start_s, who=0, pose=0):
        sighting = Sighting(np.eye(2)[who], np.eye(2), np.zeros(2))
        return Inquiry(tube(start_s, start_s + 5), sighting, np.eye(2)[pose], [])

    inquiries, query, first = Inquiries(SubjectsConfig(), 0.9), object(), inquiry(0)
    assert (
        inquiries.standing_for(query, first) is inquiries.standing_for(query, inquiry(9)) is first
    )
    for other in inquiry(9, who=1), inquiry(9, pose=1), inquiry(3):
        assert inquiries.standing_for(query, other) is other
    assert inquiries.standing_for(object(), again := inquiry(9)) is again


@pytest.mark.parametrize("is_live", [False, True])
def test_subjects_are_numbered_in_order_of_time_whatever_their_scores(is_live):
    result, _ = answer([0.8, 0.85, 0.9, 0.95], [4] * 4, is_live=is_live)
    assert [t.subject for t in sorted(result.tubes, key=lambda t: t.start)] == [1, 2, 1, 2]


def test_the_real_verifier_tells_near_misses_and_denials(backbones, verifier, bikes, tmp_path):
    ffmpeg("-ss", 4.3, "-i", bikes, "-t", 1, tmp_path / "him.mp4")
    grounder = load_grounder("open", "auto", False)
    queries = "a man in a helmet", "a man without a helmet", "a man in a helmet eats a banana"
    right, *wrong = grounder.ground(open_footage(tmp_path / "him.mp4"), Search(queries)).results
    assert right.tubes[0].verified and not any(one.tubes or one.warnings for one in wrong)
    # The model's own marks, typed into a query, are only text.
    picture = read_all(tmp_path / "him.mp4")[0].rgb
    assert np.isfinite(grounder._verifier.ask(picture, [MARKED])).all()


def test_our_verifier_answers_as_that_of_transformers_does(verifier, bikes):
    picture, claims = resize(read_all(bikes, 1)[5].rgb, 512, 512), ["a man in a helmet", MARKED]
    ours, library = (
        list(Verifier(VerifierConfig(), PLAIN, name).ask(picture, claims))
        for name in (None, str(verifier))
    )
    assert ours == pytest.approx(library, abs=0.01)


@pytest.fixture(scope="module")
def grounder(backbones, verifier):
    return load_grounder("open", "auto", True)


def test_one_subjects_returns_are_all_verified_for_the_price_of_one(
    grounder, bikes, tmp_path, monkeypatch
):
    ffmpeg("-ss", 4.7, "-i", bikes, "-frames:v", 1, still := tmp_path / "still.png")
    # A pause of the recording before each of his five appearances.
    pauses = "-vf", "setpts='PTS+floor(T/1.6)*60/TB'", "-fps_mode", "passthrough"
    ffmpeg("-loop", 1, "-r", 5, "-t", 8, "-i", still, *pauses, video := tmp_path / "a.mkv")
    asked, ask = [], Verifier.ask
    monkeypatch.setattr(Verifier, "ask", lambda *a: asked.append(a) or ask(*a))
    (result,) = grounder.ground(open_footage(video), Search(("a man in a helmet",))).results
    assert sorted((t.start // 60, t.verified) for t in result.tubes) == [
        (n, True) for n in range(5)
    ]
    assert len(asked) < 4


def test_a_stay_that_is_longer_than_a_streams_buffer_is_verified(grounder, bikes, monkeypatch):
    monkeypatch.setattr(grounder, "look", replace(grounder.look, buffer_s=0.5))
    rgb = read_all(bikes, 10)[47].rgb
    footage = OwnFootage(((n / 3.2, rgb) for n in range(16)), WHOLE)
    (hit,) = grounder.ground(footage, Search(("a man in a helmet",))).results[0].tubes
    assert hit.verified and hit.end - hit.start == pytest.approx(5, abs=0.4)


@pytest.mark.parametrize("is_named", [False, True])
def test_a_verifier_that_cannot_be_had_is_an_error(backbones, bikes, tmp_path, is_named):
    for repo, folder in backbones.items():
        (tmp_path / repo.split("/")[1]).symlink_to(folder)
    named = ["--verifier", tmp_path] if is_named else []
    done = run("ground", bikes, "a car", *named, cwd=tmp_path, ARTSTVG_BACKBONES=str(tmp_path))
    assert_refused(done, 1, "--verifier none", tmp_path)
    assert not list(tmp_path.glob("artstvg-out/*"))


def test_without_a_verifier_what_went_unchecked_is_said_once(backbones, bikes, tmp_path):
    queries = "a cyclist in a helmet", "two cyclsits without a hat"
    options = "--start", 4, "--end", 5.4, "--no-video", *FIRST_PASS
    done = run("ground", bikes, *queries, *options, cwd=tmp_path)
    plain, odd = json.loads((tmp_path / "artstvg-out/bikes.json").read_text())["results"]
    assert plain["tubes"][0]["verified"] is False and "found, " in done.stdout
    assert all("not verified" in line for line in done.stdout.splitlines() if "found," in line)
    for word in ('"two"', '"cyclsits"', "with a hat"):
        (warning,) = (w for w in odd["warnings"] if word in w)
        assert done.stderr.count(f'{queries[1]}": {warning}') == 1
