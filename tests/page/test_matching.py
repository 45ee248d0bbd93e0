"""Which hit of a later search a decision belongs to. The page and the exports must agree."""

import random
from dataclasses import replace

import pytest
from helpers import invoke, result_for, tube

from artstvg_cli.core.results import TimedBox, Tube
from artstvg_cli.outputs.page.sections import hit_json, section_json, shown, video_json
from artstvg_cli.outputs.review.identity import hit_id, hit_ids
from artstvg_cli.outputs.review.matching import decisions_by_hit, with_places

KEEP = {"verdict": "keep"}


def searched(*tubes, name="a.mp4", checksum="1", query="a man"):
    result = result_for(name, *tubes, query=query, duration_s=100)
    return replace(result, video=replace(result.video, sha256=checksum))


def decided(result, *decisions):
    keys = hit_ids(result).values()
    return with_places({k: {"id": k, **x} for k, x in zip(keys, decisions, strict=False)}, [result])


def verdicts(decisions, *results):
    found = decisions_by_hit(decisions, results)
    return [found.get(hit_id(r, hit), {}).get("verdict") for r in results for hit in r.listed]


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        (searched(tube(10.5, 21, score=0.6), query="A  MAN"), ["keep"]),
        (searched(tube(10, 20), name="renamed.mp4"), ["keep"]),
        (searched(tube(10, 14), tube(16, 20)), ["keep", "keep"]),
        (searched(tube(10, 20), checksum="2"), [None]),
        (searched(tube(10, 20), query="a woman"), [None]),
        (searched(tube(19, 30)), [None]),
        (searched(tube(0, 60)), [None]),  # most of it was never judged
        (searched(tube(10, 20, (200, 100, 300, 200))), [None]),
        (searched(tube(10, 20, (120, 100, 220, 200)), tube(10, 20, score=0.7)), [None, "keep"]),
    ],
)
def test_a_decision_belongs_to_footage_a_query_and_a_place(later, expected):
    assert verdicts(decided(searched(tube(10, 20)), KEEP), later) == expected


def test_a_copy_of_a_file_is_decided_apart():
    first, copy = (searched(tube(10, 20), name=name) for name in ("a.mp4", "copy.mp4"))
    assert verdicts(decided(first, KEEP), first, copy) == ["keep", None]


def test_what_was_trimmed_away_stays_out_when_a_hit_falls_apart():
    decisions = decided(searched(tube(10, 20)), KEEP | {"span": [10, 13]})
    later = searched(tube(10, 14), tube(16, 20))
    assert verdicts(decisions, later) == ["keep", "reject"]
    assert decisions_by_hit(decisions, [later])[hit_ids(later)[1]]["span"] == [10, 13]


def random_result(rng, name):
    def one():
        start_s, x = round(rng.uniform(0, 8), 2), rng.uniform(0, 60)
        times_s = start_s, round(start_s + rng.uniform(0.3, 4), 2)
        lefts = (round(x + rng.uniform(0, 30), 1) for _ in times_s)
        boxes = (TimedBox(t, (x, 0, x + 80, 90)) for t, x in zip(times_s, lefts, strict=True))
        return Tube(*times_s, rng.random(), tuple(boxes))

    return searched(*(one() for _ in range(8)), name=name)


def section_of(result):
    answer, video = result.results[0], video_json(result.video, "0", "", "")
    hits = [hit_json(result, answer.query, *pair) for pair in shown(answer)]
    return section_json("0", video, result, answer, hits)


IN_THE_PAGE = """Object.fromEntries([...matchDecisions(new Map(arguments[0]), arguments[1])].map(
    ([hit, { decision }]) => [hit.id, [decision.id, decision.verdict, decision.span ?? null]]))"""


def test_the_page_matches_as_an_export_does(page, numbered, tmp_path):
    result_for(numbered, tube(1, 2)).save(tmp_path / "r.json")
    assert invoke("report", tmp_path).returncode == 0
    page.open((tmp_path / "r.html").as_uri())
    rng, matched = random.Random(0), 0
    for _ in range(60):
        before = random_result(rng, "a.mp4")
        trims = ([x.tube.start + 0.1, x.tube.middle + 0.1] for x in before.listed)
        decisions = decided(before, *(KEEP | {"span": rng.choice([None, x])} for x in trims))
        later = [random_result(rng, name) for name in rng.sample(["a.mp4", "b.mp4", "c.mp4"], 2)]
        found = decisions_by_hit(decisions, later)
        expected = {key: [x["id"], x["verdict"], x["span"]] for key, x in found.items()}
        assert page.js(IN_THE_PAGE, [*decisions.items()], [*map(section_of, later)]) == expected
        matched += len(expected)
        place = page.js(
            "placeOf(arguments[0].video, arguments[0].hits[0])", x := section_of(before)
        )
        ours = decisions[x["hits"][0]["id"]]["place"]
        assert place | {"boxes": 0} == ours | {"boxes": 0}
        assert place["boxes"] == [pytest.approx(row, abs=1.1) for row in ours["boxes"]]
    assert 200 < matched < 800
