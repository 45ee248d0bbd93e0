"""Verification: its parts on made-up input, and the whole with the real models."""

import json
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from types import SimpleNamespace

import made_up
import numpy as np
import pytest
import torch
from helpers import FIRST_PASS, assert_refused, ffmpeg, invoke, number_of, read_all

from artstvg_cli.core.arrays import logit
from artstvg_cli.core.request import Request
from artstvg_cli.core.results import Evidence, Other, Thresholds, TimedBox, Timeline, Tube
from artstvg_cli.query.embedding import Embeddings, Query
from artstvg_cli.query.phrases import phrases_of
from artstvg_cli.query.reader import read
from artstvg_cli.search.answers import AnswerBuilder
from artstvg_cli.search.crops import frames, spool
from artstvg_cli.search.crops.frames import FileFrames, FrameBuffer
from artstvg_cli.search.crops.framing import WHOLE_PICTURE, Crop
from artstvg_cli.search.faults import Faults
from artstvg_cli.search.whether.calibration import Measured, Measurements, VerificationCalibration
from artstvg_cli.search.whether.deciders import FinalVerification, LiveVerification
from artstvg_cli.search.whether.happening import StepChecker
from artstvg_cli.search.whether.ranking import Ranking
from artstvg_cli.search.whether.things import SeenThing
from artstvg_cli.search.whether.verification import Verification
from artstvg_cli.steps.kind import Claim
from artstvg_cli.steps.sampling import crop_times
from artstvg_cli.video import Frame, FrameReader, Recording, open_footage

CALIBRATION = VerificationCalibration()


def whole(times_s):
    return {time_s: [Crop(time_s, WHOLE_PICTURE)] for time_s in times_s}


@pytest.mark.parametrize("stay_s", [1, 20, 3600])
def test_the_crops_of_a_stay_are_bounded_and_cover_it(stay_s):
    boxes = tuple(TimedBox(n / 3.2, (0, 0, 9, 9)) for n in range(round(3.2 * stay_s)))
    times_s = crop_times(Tube(0, stay_s, 1, boxes), 20, 3.2)
    assert min(len(boxes), 10) <= len(times_s) <= 20 and times_s[-1] > 0.6 * stay_s


@pytest.mark.parametrize("name", ["seeks.mp4", "cannot_seek.ts"])
@pytest.mark.parametrize("start_s", [0, 1.7])
def test_a_file_gives_back_the_very_frames_that_were_sampled(numbered, tmp_path, name, start_s):
    ffmpeg("-stream_loop", 3, "-i", numbered, "-r", "30000/1001", tmp_path / name)
    footage = open_footage(tmp_path / name, (start_s, 23))
    sampled = [(round(f.time_s, 3), number_of(f.rgb)) for f in footage.frames(3.2, max)]
    wanted = [sampled[n] for n in (0, 2, 3, 32, 33, -1)]
    again = FileFrames(Recording(footage), 3.2).at(whole(dict(wanted)))
    assert [(frame.time_s, number_of(frame.rgb)) for frame in again] == wanted


@pytest.mark.parametrize(
    ("name", "room", "passes"), [("a.mp4", 1, 1), ("a.ts", 1, 1), ("a.ts", 0, 3)]
)
def test_later_stages_share_one_more_pass_while_there_is_room(
    numbered, tmp_path, monkeypatch, name, room, passes
):
    ffmpeg("-i", numbered, tmp_path / name)
    footage, readers = open_footage(tmp_path / name), []
    sampled = [(round(f.time_s, 3), f.rgb.tobytes()) for f in footage.frames(3.2, max)]
    monkeypatch.setattr(spool, "_SHARE_OF_FREE_DISK", room)
    monkeypatch.setattr(frames, "FrameReader", lambda *x: readers.append(x) or FrameReader(*x))
    source = FileFrames(Recording(footage), 3.2)
    source.expect(time_s for time_s, _ in sampled)
    first = (1, 9) if name == "a.ts" else (1, -1)
    for numbers in first, (2, 3, 14), (1, 15):
        wanted = [sampled[n] for n in numbers]
        got = source.at(whole(dict(wanted)))
        assert [(frame.time_s, frame.rgb.tobytes()) for frame in got] == wanted
    assert len(readers) == passes


@pytest.mark.parametrize("name", ["a.mp4", "a.ts"])
@pytest.mark.parametrize("is_held_late", [False, True])
def test_held_crops_outlast_their_frames_and_need_room_only_for_themselves(
    bikes, tmp_path, monkeypatch, name, is_held_late
):
    ffmpeg("-i", bikes, "-t", 4, tmp_path / name)
    footage, readers = open_footage(tmp_path / name), []
    sampled = {round(f.time_s, 3): f.rgb for f in footage.frames(3.2, max)}
    regions = (0.1, 0.2, 0.2, 0.5), (0.13, 0.22, 0.17, 0.4), (0.8, 0.7, 0.93, 1.0)
    crops = {time_s: [Crop(time_s, x) for x in regions] for time_s in sampled}
    monkeypatch.setattr(frames, "FrameReader", lambda *x: readers.append(x) or FrameReader(*x))
    source = FileFrames(Recording(footage), 3.2)
    hold = partial(source.hold, sampled, lambda: [x for some in crops.values() for x in some])
    if is_held_late:  # as an event's are, which is found in the frames
        source.expect(sampled)
    else:
        room = SimpleNamespace(free=2 * sampled[0].nbytes / spool._SHARE_OF_FREE_DISK)
        monkeypatch.setattr(spool.shutil, "disk_usage", lambda _: room)
        hold()
    assert len([*source.at(whole([0, max(sampled)]))]) == 2
    if is_held_late:
        hold()
    source.forget_old()
    got = [x.pixels(frame.rgb).tobytes() for frame in source.at(crops) for x in crops[frame.time_s]]
    assert got == [x.pixels(sampled[t]).tobytes() for t in sampled for x in crops[t]]
    assert len(readers) == 1
    (frame,) = source.at(whole([0]))
    assert np.array_equal(frame.rgb, sampled[0]) and len(readers) == 2


def test_a_streams_buffer_keeps_only_the_latest_and_the_held():
    buffer = FrameBuffer(latest_frames=3)
    for time_s in range(50):
        buffer.add(Frame(time_s, np.full((8, 8, 3), (200, 50, time_s), np.uint8)))
        buffer.hold({7}, list)
        buffer.forget_old()
    kept = list(buffer.at(whole(range(50))))
    assert [frame.time_s for frame in kept] == [*filter(buffer.has, range(50))] == [7, 47, 48, 49]
    assert kept[0].rgb[0, 0] == pytest.approx((200, 50, 7), abs=3)


def candidate(start_s, score=0.9, subject=1, query="a van", words=0.0):
    visit = made_up.visit([start_s], (0, 0, 1, 1), subject, end_s=start_s + 5, id=start_s)
    asking = Query(query, read(query), phrases_of(query), None)
    return made_up.candidate(asking, visit, score, words=words)


def answer(
    scores, verdicts, limit=1000, is_live=False, is_behind=False, query="a van", words=(), **asked
):
    """First-pass tubes ten seconds apart, and a verifier whose verdicts are given."""
    pairs = enumerate(zip_longest(scores, words, fillvalue=0))
    candidates, examined = [candidate(10 * n, x, n, query, y) for n, (x, y) in pairs], []

    def verify(some, is_worth_asking=None):
        examined.extend(one.visit.subject for one in some)
        return [
            Measured(x, Measurements(logit(x.tube.score), 0, 0.09, verdicts[x.visit.subject], 0, 0))
            for x in some
        ]

    recording = Recording(SimpleNamespace(is_behind=is_behind))
    verification = SimpleNamespace(verify=verify, recording=recording, hold_frames=lambda _: None)
    request, found = Request((query,), **asked), asked.get("threshold", CALIBRATION.threshold)
    rank = partial(
        Ranking, limit=limit, calibration=CALIBRATION, first_pass_threshold=0.65, request=request
    )
    decider = (LiveVerification if is_live else FinalVerification)(
        verification, rank, min(found, 0.25), Faults()
    )
    builder = AnswerBuilder([candidates[0].query], Thresholds(found, CALIBRATION.possible_from), "")
    steps = *(([one], False) for one in candidates), ([], True)
    announced = [
        hit for step in steps for decided in decider.add(*step) for hit in builder.add(decided)
    ]
    (result,) = builder.finish(recording, [Timeline(0, 1, ())])
    assert set(announced) == set(result.tubes)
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


@pytest.mark.parametrize(
    ("start_s", "words", "score", "is_found"),
    [(1, -4, 0.3, False), (60, -4, 0.3, True), (1, 0, 0.3, True), (1, -4, 0.88, True)],
)
def test_a_better_hit_marks_down_only_one_beside_it_that_the_words_fit_worse(
    start_s, words, score, is_found
):
    best = Measured(candidate(0), Measurements(3.5, 0, 0.09, 4, 0, 0))
    other = Measured(candidate(start_s, score, 2, words=words), Measurements(0.5, 0, 0.09, 4, 0, 0))
    assert [*map(CALIBRATION.is_found, CALIBRATION.with_behind([best, other]))] == [True, is_found]


def test_all_that_fit_are_hits_however_much_clearer_the_best_is():
    result, examined = answer([0.99, 0.9, 0.9, 0.5, 0.4], [4] * 5)
    assert examined == [0, 1, 2, 3, 4] and len(result.tubes) == 5 and result.unexamined == 0


def test_those_past_the_limit_are_counted_and_never_found():
    result, examined = answer([0.9] * 40, [4] * 40, limit=6)
    assert len(examined) == len(result.tubes) == 6 and result.unexamined == 34
    assert "34 of its candidates" in result.warnings[0]
    assert all(t.score < CALIBRATION.threshold and not t.verified for t in result.possible)
    assert len(answer([0.9] * 40, [4] * 40, limit=np.inf)[0].tubes) == 40


def test_a_low_threshold_lets_in_no_unverified_hit():
    result, examined = answer([0.2, 0.1, 0.05, 0.01], [-6] * 4, threshold=0, top=2)
    assert examined == [0, 1] and [t.verified for t in result.tubes] == [True, True]


def test_live_keeps_to_a_budget_only_while_it_is_behind_and_says_so():
    result, examined = answer([0.9] * 12 + [0.1], [4, -6] + [4] * 10, is_live=True, is_behind=True)
    assert examined == [0, 1, 2, 6, 7, 8] and "6 of its candidates" in result.warnings[0]
    assert sorted(t.start // 10 for t in result.tubes) == [0, *range(2, 12)]
    assert sorted(t.start // 10 for t in result.tubes if t.verified) == [0, 2, 6, 7, 8]


def test_a_verdict_stands_only_for_the_same_subject_in_the_same_pose():
    def asked_s(*subjects_and_poses):
        """The times of the crops that the verifier sees, of candidates ten seconds apart."""
        poses, times_s = [pose for _, pose in subjects_and_poses], set()
        crops = SimpleNamespace(
            frames=SimpleNamespace(has=lambda _: True),
            embeddings=lambda some: {x: np.eye(2)[poses[int(x.time_s) // 10]] for x in some},
            verdicts=lambda _, some: {x: times_s.add(x[0].time_s) or [3.0] for x in some},
            cached=lambda *_: {},
        )
        text = Embeddings(None, torch.ones(3, 2).double())
        candidates = [candidate(10 * n, subject=x) for n, (x, _) in enumerate(subjects_and_poses)]
        verification = Verification(
            SimpleNamespace(size_px=(640, 480)), 3.2, crops, None, SimpleNamespace(name=""), True
        )
        assert all(
            verification.verify(
                [replace(x, query=x.query._replace(embeddings=text)) for x in candidates]
            )
        )
        return sorted(times_s)

    assert asked_s((1, 0), (1, 0), (2, 0), (1, 1)) == [0, 20, 30]


def measured_with(cosine, one, is_worth_asking=lambda _: True):
    """Its crops have this cosine to the sentence. Also returns how many questions were asked."""
    questions = []
    crops = SimpleNamespace(
        frames=SimpleNamespace(has=lambda _: True),
        embeddings=lambda some: dict.fromkeys(some, np.array([cosine])),
        verdicts=lambda _, some: {x: questions.append(x) or [3.0] for x in some},
        cached=lambda *_: {},
    )
    recording, detector = SimpleNamespace(size_px=(640, 480)), SimpleNamespace(name="")
    query = one.query._replace(embeddings=Embeddings(None, torch.ones(3, 1).double()))
    verification = Verification(recording, 3.2, crops, None, detector, False)
    (measured,) = verification.verify([replace(one, query=query)], is_worth_asking)
    return measured, len(questions)


def seen(samples, text="a man in a hat", **more):
    visit = made_up.visit(np.arange(samples) / 3.2, (0, 0, 1, 1), **more)
    return made_up.candidate(Query(text, read(text), phrases_of(text), None), visit, 0.5)


@pytest.mark.parametrize(
    ("cosine", "limit", "threshold", "is_asked"),
    [
        (0.1, 9, None, True),
        (-0.02, 9, None, False),
        (-0.02, 9, 0.05, True),
        (-0.02, np.inf, None, True),
    ],
)
def test_the_verifier_is_spared_only_where_a_clear_yes_would_make_no_hit(
    cosine, limit, threshold, is_asked
):
    ranking = Ranking([seen(9)], limit, CALIBRATION, 0.65, Request(("a",), threshold=threshold))
    ranking.verified[0], questions = measured_with(cosine, seen(9), ranking.is_worth_asking)
    (decided,) = ranking.decide()
    assert bool(questions) == decided.tube.verified == is_asked
    assert not decided.is_unexamined and (is_asked or not decided.is_hit)


@pytest.mark.parametrize(
    ("rank", "action", "asked", "is_due"),
    [
        (0, 2.0, {}, True),
        (0, -4.0, {}, True),  # it could still be possible
        (0, -8.0, {}, False),
        (3, 4.0, {}, True),
        (3, -4.0, {}, False),
        (0, -8.0, {"threshold": 0.01}, True),
        (0, -8.0, {"limit": np.inf}, True),
    ],
)
def test_an_event_is_not_verified_once_the_video_model_has_ruled_it_out(
    rank, action, asked, is_due
):
    change, claim = (-1.9, -0.9)[rank > 0], Claim("a man sitting", 2.0, 1.0)
    event = replace(seen(9, "a man sits down"), change=change, action=action, claims=(claim,))
    request = Request(("a",), threshold=asked.get("threshold"))
    ranking = Ranking([event] * 4, asked.get("limit", 9), CALIBRATION, 0.65, request)
    assert (rank in ranking.due()) == is_due
    if not is_due:
        decided = ranking.decide()[rank]
        bound = CALIBRATION.threshold if rank else CALIBRATION.possible_from
        assert decided.tube.score < bound and not (decided.is_hit or decided.is_unexamined)


@pytest.mark.parametrize("sureness", [0.0, 1.0])
def test_the_verifier_is_spared_where_the_thing_did_not_move(monkeypatch, sureness):
    thing = SeenThing(sureness, Other("a bag", ()))
    monkeypatch.setattr(StepChecker, "find_things", lambda _, some: {x: [thing] for x in some})
    event = replace(seen(9, "a man picks up a bag"), change=1.0)
    ranking = Ranking([event], 9, CALIBRATION, 0.65, Request(("a",)))
    is_worth_asking = partial(ranking.is_worth_asking, is_among_best=True)
    ranking.verified[0], questions = measured_with(0.1, event, is_worth_asking)
    (decided,) = ranking.decide()
    assert bool(questions) == decided.is_hit == bool(sureness)
    assert Evidence("a bag is moved", sureness) in decided.tube.evidence


def test_a_dense_crowd_and_a_glimpse_need_more_evidence_but_not_for_anyone_or_in_a_short_shot():
    def score(*arguments, **more):
        return CALIBRATION.score(measured_with(0.08, seen(*arguments, **more))[0].measurements)

    assert score(9, crowd=30) < score(9, crowd=8) == score(9) == score(2, watched_s=(0, 0.4))
    assert score(2) < score(9)
    assert score(2, "a person", crowd=30) == score(9, "a person")


def test_a_crowd_lowers_a_weak_candidate_too_or_it_would_fill_the_list_of_possible_ones():
    candidates = [seen(9), seen(9, crowd=30)]
    alone, in_crowd = Ranking(candidates, 0, CALIBRATION, 0.65, Request(("a",))).decide()
    lost = logit(alone.tube.score) - logit(in_crowd.tube.score)
    assert lost == pytest.approx(-CALIBRATION.crowding * np.log(30 / 8), abs=0.01)


def test_the_real_verifier_tells_near_misses_and_denials(session, bikes, tmp_path):
    ffmpeg("-ss", 4.3, "-i", bikes, "-t", 1, tmp_path / "him.mp4")
    queries = "a man in a helmet", "a man without a helmet", "a man in a helmet eats a banana"
    right, *wrong = session.ground(tmp_path / "him.mp4", queries).results
    assert right.tubes[0].verified and not any(one.tubes or one.warnings for one in wrong)


def test_one_subjects_returns_are_all_verified_for_the_price_of_one(agreeing, bikes, tmp_path):
    # Those behind him are left out, since this verifier would say yes to them too.
    still, alone = tmp_path / "still.png", "crop=180:272:320:0,drawbox=136:40:44:70:black:fill"
    ffmpeg("-ss", 4.7, "-i", bikes, "-frames:v", 1, "-vf", alone, still)
    # A pause of the recording before each of his five appearances.
    pauses = "-vf", "setpts='PTS+floor(T)*60/TB'", "-fps_mode", "passthrough"
    ffmpeg("-loop", 1, "-r", 5, "-t", 5, "-i", still, *pauses, video := tmp_path / "a.mkv")
    (result,) = agreeing.ground(video, "a man in a helmet").results
    assert sorted((t.start // 60, t.verified) for t in result.tubes) == [
        (n, True) for n in range(5)
    ]
    assert agreeing.grounder.models.load_verifier().pictures < 4


def test_a_stay_that_is_longer_than_a_streams_buffer_is_verified(agreeing, bikes, monkeypatch):
    monkeypatch.setattr("artstvg_cli.search.crops.frames.BUFFER_S", 0.5)
    rgb = read_all(bikes, 10)[47].rgb[:, 320:500]
    frames = ((n / 3.2, rgb) for n in range(16))
    (hit,) = agreeing.ground(frames, "a man in a helmet").results[0].tubes
    assert hit.verified and hit.end - hit.start == pytest.approx(5, abs=0.4)


@pytest.mark.parametrize("is_named", [False, True])
def test_a_verifier_that_cannot_be_had_is_an_error(
    backbones, bikes, tmp_path, is_named, monkeypatch
):
    for repo, folder in backbones.items():
        (tmp_path / repo.split("/")[1]).symlink_to(folder)
    named = ["--verifier", tmp_path] if is_named else []
    monkeypatch.setenv("ARTSTVG_BACKBONES", str(tmp_path))
    done = invoke("ground", bikes, "a car", *named, cwd=tmp_path)
    assert_refused(done, 1, "--verifier none", tmp_path)
    assert not list(tmp_path.glob("artstvg-out/*"))


def test_without_a_verifier_what_went_unchecked_is_said_once(artstvg, bikes, tmp_path):
    queries = "a cyclist in a helmet", "twelve cyclsits without a hat"
    options = "--start", 4, "--end", 5.4, "--no-video", *FIRST_PASS
    done = artstvg("ground", bikes, *queries, *options, cwd=tmp_path)
    plain, odd = json.loads((tmp_path / "artstvg-out/bikes.json").read_text())["results"]
    assert plain["tubes"][0]["verified"] is False and "found, " in done.stdout
    assert all("not verified" in line for line in done.stdout.splitlines() if "found," in line)
    for word in ('"twelve"', '"cyclsits"', "with a hat"):
        (warning,) = (w for w in odd["warnings"] if word in w)
        assert done.stderr.count(f'{queries[1]}": {warning}') == 1
