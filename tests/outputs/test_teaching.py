"""What decisions on some hits do to the others."""

import json
from dataclasses import replace

import numpy as np
import pytest
from helpers import invoke, result_for
from lookalikes import hit

from artstvg_cli.core.lesson import MEMORY
from artstvg_cli.core.plan import Plan, Step, Subject
from artstvg_cli.core.results import Count, Result, Thresholds
from artstvg_cli.core.traits import LOOKS, packed, unpacked
from artstvg_cli.outputs.review.identity import hit_id
from artstvg_cli.outputs.review.matching import with_places
from artstvg_cli.outputs.review.teaching import lessons_in, taught, with_verdicts

ANYONE = Subject("person", "person")
SLIPS = Plan("someone slips", (), (ANYONE,), steps=(Step("fall", "slips", "slipping"),))


def searched(*tubes, video="door.mp4", **more):
    """From 0.4 a tube is found, from 0.1 it is possible, and under that it is in reserve."""
    result = result_for(video, *(x for x in tubes if x.score >= 0.4))
    answer = replace(
        result.results[0],
        possible=tuple(x for x in tubes if 0.1 <= x.score < 0.4),
        reserve=tuple(x for x in tubes if x.score < 0.1),
        thresholds=Thresholds(0.4, 0.1, True),
        **more,
    )
    return replace(result, results=(answer,))


def decide(result, verdicts):
    """`verdicts` are by the hits' starts."""
    ids = {x.tube.start: hit_id(result, x) for x in result.numbered}
    return {ids[at]: {"id": ids[at], "verdict": verdict} for at, verdict in verdicts.items()}


def after(result, verdicts, other=None):
    decided = decide(result, verdicts)
    return taught(other or result, lessons_in(decided, [result]), decided)


def starts(tubes):
    return sorted(tube.start for tube in tubes)


CROWD = searched(
    *(hit(0, "him", 0.6), hit(1, "other", 0.86), hit(2, "other", 0.8), hit(3, "him", 0.25)),
    *(hit(4, "him", 0.08), hit(5, "third", 0.05)),
)


def test_those_like_the_kept_rise_and_those_like_the_rejected_fall_to_possible():
    (answer,) = after(CROWD, {0: "keep", 1: "reject"}).results
    assert starts(answer.tubes) == [0, 1, 3] and starts(answer.possible) == [2, 4]
    assert starts(answer.reserve) == [5]
    by_start = {tube.start: tube for tube in answer.candidates}
    assert [x.text for x in by_start[2].evidence] == [
        "looks like the rejected hit at 00:00:01.0 in door.mp4"
    ]
    assert by_start[3].learnt.decisions == (*decide(CROWD, {0: "keep"}),)
    assert by_start[3].learnt.score_before == 0.25


def test_a_lesson_holds_in_another_video():
    yard = searched(hit(1.5, "other", 0.86), hit(2.5, "him", 0.3), video="yard.mp4")
    (answer,) = after(CROWD, {0: "keep", 1: "reject"}, yard).results
    assert (starts(answer.tubes), starts(answer.possible)) == ([2.5], [1.5])


@pytest.mark.parametrize("seed", range(20))
def test_nothing_decided_moves_nothing_vanishes_and_ids_and_numbers_hold(seed):
    rng = np.random.default_rng(seed)
    scores = rng.uniform(0.03, 1, 12).round(4).tolist()
    result = searched(*(hit(n, str(rng.integers(3)), x) for n, x in enumerate(scores)))
    verdicts = {n: str(rng.choice(["keep", "reject"])) for n in rng.choice(12, 5).tolist()}
    new = after(result, verdicts)
    names = [{(x.tube.number, hit_id(one, x)) for x in one.numbered} for one in (result, new)]
    assert names[0] == names[1]
    assert {x.tube.start for x in new.listed} >= {x.tube.start for x in result.listed} | {*verdicts}
    for tube in new.results[0].candidates:
        assert tube.start not in verdicts or (tube.score, tube.learnt) == (scores[tube.start], None)
        assert (tube in new.results[0].tubes) == (tube.score >= 0.4)
    assert after(result, verdicts, new).results == new.results


@pytest.mark.parametrize("plan", [SLIPS, None])
@pytest.mark.parametrize("differ_in", ["looks", "motion"])
def test_it_learns_what_the_decisions_differ_in(differ_in, plan):
    pairs = [(who, does) for who in ("him", "her") for does in ("slips", "kneels")] * 3
    result = searched(*(hit(n, x, does=y) for n, (x, y) in enumerate(pairs)), plan=plan)
    is_right = [x == "him" if differ_in == "looks" else y == "slips" for x, y in pairs]
    verdicts = {n: "keep" if is_right[n] else "reject" for n in range(8)}
    found = [tube for tube in after(result, verdicts).results[0].tubes if tube.start >= 8]
    assert starts(found) == [n for n in range(8, 12) if is_right[n]]
    assert all(x.evidence[0].text.startswith(differ_in[:2]) for x in found)


def test_one_false_slip_says_little_against_that_persons_real_one():
    tubes = hit(0, "him", does="kneels"), hit(1, "him", does="slips"), hit(2, "her", does="kneels")
    assert starts(after(searched(*tubes, plan=SLIPS), {0: "reject"}).results[0].tubes) == [0, 1]


def test_looks_cannot_make_a_hit_of_what_was_not_verified_or_did_not_happen():
    result = searched(
        hit(0, "him"),
        hit(1, "him", 0.3, verified=False),
        hit(2, "him", 0.3, missing=("falls",)),
        hit(3, "him", 0.2, measured={"happened": -1.0}),
        hit(4, "him", 0.2, measured={"happened": 3.0}),
    )
    (answer,) = after(result, {0: "keep"}).results
    assert starts(answer.tubes) == [0, 4] and all(x.score < 0.4 for x in answer.possible)


@pytest.mark.parametrize(("colours", "found"), [(("red",), [0, 2]), ((), [0, 1, 2])])
def test_moving_alike_cannot_make_a_hit_of_someone_who_does_not_fit_the_words(colours, found):
    result = searched(
        hit(0, "him", does="slips"),
        hit(1, "her", 0.2, "slips", measured={"who": -1.0}),
        hit(2, "his twin", 0.3, "slips", measured={"who": 3.0}),
        plan=replace(SLIPS, subjects=(replace(ANYONE, adjectives=colours),)),
    )
    assert starts(after(result, {0: "keep"}).results[0].tubes) == found


def test_a_count_follows_and_a_search_given_the_review_applies_its_verdicts():
    plan = Plan("how many", (), (ANYONE,), asks="count")
    result = searched(*CROWD.results[0].candidates, plan=plan, answer=Count(3, 1))
    verdicts = {1: "reject", 3: "keep"}
    ranked = with_verdicts(after(result, verdicts), decide(result, verdicts)).renumbered()
    (answer,) = ranked.results
    assert starts(answer.tubes) == [0, 3] and answer.answer.count == 2
    assert {x.start: x.score for x in answer.possible}[1] == 0.86
    assert [x.tube.number for x in ranked.numbered] == [1, 2, 3, 4, 5, 6]


def test_only_the_latest_decisions_are_remembered():
    many = [hit(n, "him" if n == 0 else f"other {n}") for n in range(MEMORY + 1)]
    result = searched(*many, hit(999, "him"))
    decided = decide(result, dict.fromkeys(range(MEMORY + 1), "reject"))
    for n, decision in enumerate(decided.values()):
        decision["at"] = f"2024-03-01T00:00:00.{n:03}Z"
    assert 999 in starts(taught(result, lessons_in(decided, [result]), decided).results[0].tubes)


@pytest.mark.parametrize("text", ["", "not base64 é", "AAAA", packed([1, 2, 3]), "/////wEC"])
def test_a_trait_that_is_damaged_or_of_another_model_moves_nothing(text):
    result = searched(hit(0, "him"), replace(hit(1, "him"), traits={LOOKS: text}))
    assert after(result, {0: "reject"}) is result


def test_a_trait_and_a_lesson_survive_saving(tmp_path):
    assert unpacked(packed([0.5, -2, 0])) == pytest.approx([0.5, -2, 0], abs=0.01)
    (result := after(CROWD, {0: "keep", 1: "reject"})).save(tmp_path / "r.json")
    loaded = Result.load(tmp_path / "r.json")
    assert loaded == result and loaded.hits[0].tube.traits == result.hits[0].tube.traits


@pytest.mark.parametrize(("name", "left"), [("decisions.review", 2), ("leads.review", 3)])
def test_an_export_learns_from_the_servers_review_and_from_no_other(tmp_path, name, left):
    """Whoever decided in a report saw no hit move. A kept one from the reserve is never lost."""
    CROWD.save(tmp_path / "door.json")
    decisions = with_places(decide(CROWD, {1: "reject", 5: "keep"}), [CROWD])
    (tmp_path / name).write_text(json.dumps({"review": 2, "decisions": [*decisions.values()]}))
    done = invoke("export", "door.json", "--review", name, "-o", "a.csv", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    rows = (tmp_path / "a.csv").read_text().splitlines()[1:]
    assert len(rows) == left and any(",5.0,5.5," in row for row in rows)
