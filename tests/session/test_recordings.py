"""A camera's consecutive files are one recording. These tests use toy models, and real files."""

import json
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from helpers import invoke
from scripted import hits_of, served, until
from toys import toy_session

from artstvg_cli.core.questions import total_of
from artstvg_cli.index.consecutive import recordings
from artstvg_cli.video import write_mp4

QUERIES = (
    "a red square",
    "how many red squares?",
    "which red square stays longest?",
    "a red square stops",
)
FPS, LENGTH_S = 10, 30


def picture(time_s):
    """A red square is there from 2 to 14 s and stops at 8 s. Another crosses from 22 to 26 s."""
    rgb = np.full((120, 160, 3), 40, np.uint8)
    rgb[80:110, 10:40] = 0, 0, 255
    if 2 <= time_s < 14 or 22 <= time_s < 26:
        x = round(20 * (min(time_s, 8) - 2) if time_s < 14 else 30 * (time_s - 22))
        rgb[20:50, x : x + 30] = 255, 0, 0
    return rgb


def record(folder, *cuts_s, name="yard_20240301_2359{:02.0f}.mp4", start_s=0, end_s=LENGTH_S):
    """`name` takes the second at which a file begins, and its number."""
    folder.mkdir(exist_ok=True)
    spans_s = zip((start_s, *cuts_s), (*cuts_s, end_s), strict=True)
    for number, (first_s, stop_s) in enumerate(spans_s):
        frames = (picture(n / FPS) for n in range(round(first_s * FPS), round(stop_s * FPS)))
        write_mp4(folder / name.format(first_s, number), frames, (160, 120), Fraction(FPS))
    return folder


def search(folder, **options):
    return [*toy_session().ground_folder(folder, QUERIES, **options)]


def joined(outcomes, query=0):
    """One query's hits, on the clock of the whole recording."""
    hits, start_s = [], 0
    for outcome in outcomes:
        for tube in sorted(outcome.result.results[query].tubes, key=lambda tube: tube.start):
            if tube.continued:
                hits[-1][1] = start_s + tube.end
            else:
                hits.append([start_s + tube.start, start_s + tube.end])
        start_s += outcome.result.video.duration
    return np.array(hits)


def total(outcomes, query):
    return total_of([*filter(None, (x.result.results[query].answer for x in outcomes))])


@pytest.mark.parametrize(
    ("cuts_s", "name"),
    [
        ((8,), "yard_20240301_2359{:02.0f}.mp4"),
        ((3.3, 5, 13.9, 24.4), "20240301-2359{:02.0f}-yard.mp4"),
        ((7.7, 23), "part{1}.mp4"),
    ],
)
def test_hits_counts_and_durations_are_the_same_however_the_footage_is_cut(tmp_path, cuts_s, name):
    whole, cut = search(record(tmp_path / "a")), search(record(tmp_path / "b", *cuts_s, name=name))
    assert len(cut) == len(cuts_s) + 1 and len({x.result.video.recording for x in cut}) == 1
    np.testing.assert_allclose(joined(whole), [[2, 14], [22, 26]], atol=0.35)
    assert len(joined(whole, 3)) == 1 and whole[0].result.video.recording is None
    for query in range(len(QUERIES)):
        np.testing.assert_allclose(joined(cut, query), joined(whole, query), atol=0.4)
    assert total(cut, 1) == total(whole, 1) and total(cut, 1).count == 2
    assert total(cut, 2).seconds == pytest.approx(12, abs=0.4)
    assert [bool(x.result.results[2].answer) for x in cut] == [True] + [False] * len(cuts_s)


@pytest.mark.parametrize(
    "names",
    [
        ("yard_20240301_120000", "yard_20240301_120030"),
        ("yard_20240301_120000", "gate_20240301_120008"),
        ("clip_001", "clip_003"),
        ("a", "b"),
    ],
)
def test_files_that_do_not_follow_one_another_stay_independent(tmp_path, names):
    record(tmp_path, name=f"{names[0]}.mp4", end_s=8)
    record(tmp_path, name=f"{names[1]}.mp4", start_s=8, end_s=16)
    for outcome in search(tmp_path):
        assert outcome.result == toy_session().ground(outcome.path, QUERIES)


def test_numbered_files_follow_one_another_only_if_the_picture_goes_on(tmp_path):
    record(tmp_path, 4, name="clip_00{1}.mp4", end_s=8)
    write_mp4(tmp_path / "clip_002.mp4", [255 - picture(8)] * 9, (160, 120), Fraction(FPS))
    assert [*map(len, recordings(sorted(tmp_path.iterdir()), None, None))] == [2, 1]


def test_an_endless_recording_is_taken_a_day_at_a_time(tmp_path, monkeypatch):
    record(tmp_path, 5, 10, name="yard_20240301_0359{1}{1}.mp4", end_s=15)
    paths = sorted(tmp_path.iterdir())
    paths = [
        x.rename(tmp_path / f"yard_20240301_{t}.mp4")
        for x, t in zip(paths, ("035950", "035955", "040000"), strict=True)
    ]
    assert [*map(len, recordings(paths, None, None))] == [3]
    monkeypatch.setattr("artstvg_cli.index.consecutive._LONG_S", 4)
    assert [*map(len, recordings(paths, None, None))] == [2, 1]


def test_a_rerun_skips_a_finished_recording_and_takes_in_its_next_file(tmp_path):
    cams, out = record(tmp_path / "cams", 5, end_s=10), tmp_path / "out"
    assert total(search(cams, output=out), 2).seconds == pytest.approx(8, abs=0.4)
    assert [x.was_done_before for x in search(cams, output=out)] == [True, True]
    outcomes = search(record(cams, start_s=10), output=out)
    assert (
        total(outcomes, 2).seconds == pytest.approx(12, abs=0.4) and total(outcomes, 1).count == 2
    )
    assert sorted(out.glob("*.json")) == [x.saved for x in outcomes]
    assert [*out.glob("superseded/*.json")] and all(
        x.was_done_before for x in search(cams, output=out)
    )


def test_a_bad_file_costs_only_its_own_result(tmp_path):
    cams = record(tmp_path / "cams", 4, 7, 10)
    (cams / "yard_20240301_235907.mp4").write_text("not a video")
    outcomes = search(cams)
    assert [bool(x.error) for x in outcomes] == [False, False, True, False]
    assert [x.result.results[1].answer.count for x in outcomes if x.result] == [1, 0, 2]


def test_the_table_leads_with_one_total_and_one_for_each_camera(tmp_path, monkeypatch):
    record(record(tmp_path / "cams", 8, 24), name="gate.mp4", end_s=16)
    monkeypatch.setattr("artstvg_cli.session.Session", lambda *_, **__: toy_session())
    monkeypatch.setenv("COLUMNS", "200")
    done = invoke("ground", "cams", "how many red squares?", "--no-video", cwd=tmp_path)
    rows = [line for line in done.stdout.splitlines() if "answer" in line or "mp4" in line]
    assert (
        "answer: 3 " in rows[0] and "gate, answer: 1 " in rows[1] and "yard, answer: 2 " in rows[2]
    )
    assert done.stdout.count("(continued)") == 2 and "3 hits; 4 of 4 videos" in done.stdout


def test_the_server_searches_a_recording_as_one_and_takes_in_its_next_file(tmp_path):
    cams = record(tmp_path / "cams", 5, end_s=10)
    with served(toy_session(), cams, output=tmp_path / "out") as api:
        found = api.search("how many red squares?")
        assert [hit["continued"] for hit in hits_of(found) if hit["kind"] == "hit"] == [False, True]
        record(cams, start_s=10)
        found = until(
            lambda: (x := api.json("GET", f"searches/{found['id']}"))["searched"] == 3 and x
        )
        assert len(found["links"]) == 2
        assert [x["answer"][:9] for x in found["sections"]] == [
            "answer: 1",
            "answer: 0",
            "answer: 1",
        ]


def test_under_torchrun_the_processes_share_one_recording_and_answer_as_one_does(tmp_path):
    cams, script = record(tmp_path / "cams", 5, 10, 24), tmp_path / "toy.py"
    script.write_text(
        f"import sys; sys.path.insert(0, {str(Path(__file__).parents[1] / 'support')!r})\n"
        "import artstvg_cli.cli, artstvg_cli.session, toys\n"
        "artstvg_cli.session.Session = lambda *_, **__: toys.toy_session()\n"
        "artstvg_cli.cli.main()\n"
    )
    launch = sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node", "2"
    command = *launch, script, "ground", cams, *QUERIES, "--json", "--no-video"
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    ours = [json.loads(line)["results"] for line in done.stdout.splitlines()]
    assert ours == [json.loads(x.result.to_json())["results"] for x in search(cams)]
