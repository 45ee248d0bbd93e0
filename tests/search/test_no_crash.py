"""Any sentence and any tracks go through a whole search, and a fault costs only its own query."""

import json
import random
from dataclasses import replace
from fractions import Fraction

import pytest
from crowd import crowd, crowd_session
from helpers import invoke
from toys import ToyDetector, ToyVerifier, frames, toy_session

from artstvg_cli import ArtstvgError, Result
from artstvg_cli.search.options import Search
from artstvg_cli.search.when.finder import EventFinder
from artstvg_cli.search.who.stage import Who
from artstvg_cli.training.reader.grammar import Grammar
from artstvg_cli.video import write_mp4

QUERIES = [
    "a person",
    "an old man falls over",
    "a woman walks in, puts down her bag and walks away",
    "a man who does not stop",
    "the man's hat moving left",
    "how many people leave?",
]


def assert_sound(result, tmp_path):
    """No query failed, and the result passes the checks that a saved one gets."""
    assert result.failures == [] and result.status == "complete"
    result.save(tmp_path / "r.json")
    assert Result.load(tmp_path / "r.json").to_json() == result.to_json()
    assert not any(hit.tube.missing for hit in result.hits)


def test_every_generated_sentence_is_answered(tmp_path):
    rng, grammar = random.Random(0), Grammar()
    sentences = [[word.text for word in grammar.sentence(rng)] for _ in range(400)]
    shuffled = [rng.sample(words, len(words)) for words in sentences[:60]]
    queries = [" ".join(words) for words in (*sentences, *shuffled) if words]
    queries.append("the orange ball that the woman is throwing")
    result = crowd_session().ground(crowd(0, 3.2, 14, 6), queries, threshold=0.05)
    assert_sound(result, tmp_path)
    assert sum(bool(answer.tubes) for answer in result.results) > 100
    assert sum(len(hit.tube.steps) > 1 for hit in result.listed) > 10


@pytest.mark.parametrize(
    ("fps", "length_s", "options"),
    [
        (0.25, 200, {}),
        (1, 120, {}),
        (1.5, 50, {"is_live": True}),
        (2.5, 50, {"zones": ["20%,20%,80%,90%"]}),
        (30, 60, {"verifier": "none"}),
    ],
)
def test_long_crowded_random_tracks_are_answered(fps, length_s, options, tmp_path):
    session = crowd_session(**{k: v for k, v in options.items() if k == "verifier"})
    search = Search.parse(QUERIES, {"threshold": 0.1, "zones": options.get("zones", ())})
    request = replace(search.request, is_live=options.get("is_live", False))
    result = session.search(search.open(crowd(1, fps, length_s, 12)), request)
    assert_sound(result, tmp_path)
    assert len(result.results[0].tubes) > 5


def breaking(owner, name, is_its_turn, monkeypatch):
    sound = getattr(owner, name)

    def broken(self, *arguments):
        return {}["boom"] if is_its_turn(self, *arguments) else sound(self, *arguments)

    monkeypatch.setattr(owner, name, broken)


FAULTS = {
    "reading": (ToyDetector, "embed_text", lambda _, phrases: "bouncing" in str(phrases)),
    "who": (Who, "add", lambda who, *_: "blue" in who.query.text),
    "when": (EventFinder, "events", lambda _, query, *__: "blue" in query.text),
    "whether": (ToyVerifier, "ask", lambda _, __, claims: "a blue square" in claims),
}


@pytest.mark.parametrize("stage", FAULTS)
def test_a_fault_costs_only_its_own_query(stage, monkeypatch):
    failing = "a blue square" + {"reading": " bounces", "whether": ""}.get(stage, " falls")
    alone = toy_session(cache=False).ground(frames(), "a red square", threshold=0.01)
    breaking(*FAULTS[stage], monkeypatch)
    result = toy_session(cache=False).ground(frames(), [failing, "a red square"], threshold=0.01)
    failed, red = result.results
    assert red == alone.results[0] and red.tubes and result.status == "partial"
    assert failed.query == failing and "KeyError" in failed.error and not failed.tubes
    with pytest.raises(ArtstvgError, match=f'"{failing}".*KeyError'):
        toy_session(cache=False).ground(frames(), failing, threshold=0.01)


@pytest.mark.parametrize("given", ["cams/a.mp4", "cams"])
def test_the_command_names_the_query_exits_with_3_and_tries_it_again(given, tmp_path, monkeypatch):
    def ground():
        return invoke("ground", given, "a blue square", "a red square", "--no-video", cwd=tmp_path)

    def summary():
        assert invoke("export", "artstvg-out", "-f", "summary", "-o", "x.csv", cwd=tmp_path)
        rows = (line.split(",") for line in (tmp_path / "x.csv").read_text().splitlines()[1:])
        return [(row[2], bool(row[3]), row[10]) for row in rows]

    (tmp_path / "cams").mkdir()
    write_mp4(tmp_path / "cams/a.mp4", (rgb for _, rgb in frames()), (160, 120), Fraction(10))
    monkeypatch.setattr("artstvg_cli.session.Session", lambda *_, **__: toy_session(cache=False))
    with pytest.MonkeyPatch.context() as patch:
        breaking(*FAULTS["whether"], patch)
        done = ground()
    assert done.returncode == 3 and 'the search for "a blue square" failed' in done.stderr
    assert "not found" not in done.stdout and "Traceback" not in done.stderr
    blue, red = json.loads((tmp_path / "artstvg-out/a.json").read_text())["results"]
    assert blue["error"] and red["tubes"] and not red["error"]
    assert summary() == [("a blue square", False, "false"), ("a red square", True, "true")]
    assert ground().returncode == 0
    assert summary() == [("a blue square", True, "true"), ("a red square", True, "true")]
