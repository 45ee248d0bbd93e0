"""A mixed folder, searched with the real models."""

import json
import os
import shutil
import signal
import subprocess
from dataclasses import replace

import pytest
from helpers import ARTSTVG, FIRST_PASS, assert_refused, ffmpeg, read_all, result_for, run, torchrun

from artstvg_cli import Result
from artstvg_cli.core import files
from artstvg_cli.errors import ArtstvgError
from artstvg_cli.outputs.ledger import Ledger
from artstvg_cli.video.folders import list_videos

CYCLIST = "a cyclist in a helmet"
GOOD = ["a/clip.mp4", "b/clip.mp4", "c [x] {0}.MOV"]


@pytest.fixture(scope="module")
def footage(backbones, bikes, tmp_path_factory):
    root = tmp_path_factory.mktemp("footage")
    for name, start_s in zip(GOOD, (4.2, 8, 4.4), strict=True):
        (root / name).parent.mkdir(exist_ok=True)
        ffmpeg("-ss", start_s, "-i", bikes, "-t", 1.2, root / name)
    (root / "a/broken.mp4").write_text("not a video")
    (root / "notes.txt").write_text("nor this")
    return root


def test_a_killed_run_is_finished_by_the_next_and_nothing_is_done_twice(
    artstvg, footage, tmp_path, monkeypatch
):
    arguments = "ground", footage, CYCLIST, "-o", tmp_path, *FIRST_PASS
    first = subprocess.Popen([*ARTSTVG, *arguments], stderr=subprocess.PIPE, start_new_session=True)
    assert any(b"a-clip.json" in line for line in first.stderr)
    os.killpg(first.pid, signal.SIGKILL)
    first.wait()
    (tmp_path / "a-clip.mp4").unlink()  # as if it had been killed while rendering

    monkeypatch.setenv("COLUMNS", "200")
    second = artstvg(*arguments)
    assert second.returncode == 3 and "a/broken.mp4: not a video" in second.stderr
    assert "a-clip.json (done before)" in second.stderr and "1 .txt" in second.stderr
    results = {path.stem: Result.load(path) for path in tmp_path.glob("*.json")}
    assert sorted(r.video.path for r in results.values()) == [str(footage / name) for name in GOOD]
    assert [stem for stem in sorted(results) if results[stem].hits] == ["a-clip", "c [x] {0}"]
    assert read_all(tmp_path / "a-clip.mp4") and not list(tmp_path.glob(".*.part"))
    scores = [line.split()[7] for line in second.stdout.splitlines() if CYCLIST in line]
    assert len(scores) >= 2 and scores == sorted(scores, reverse=True)

    before = {path: path.stat().st_mtime_ns for path in tmp_path.glob("*.*") if path.is_file()}
    third = run(*arguments, "--json", PYTHONPROFILEIMPORTTIME="1")
    assert len([json.loads(line) for line in third.stdout.splitlines()]) == 3
    assert " torch\n" not in third.stderr
    assert {path: path.stat().st_mtime_ns for path in before} == before


def test_a_program_searches_a_folder_and_resumes_it(first_pass, footage, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    broken, *good = sorted(first_pass.ground_folder(footage, CYCLIST), key=lambda one: one.path)
    assert (broken.path, broken.result) == (footage / "a/broken.mp4", None)
    assert "not a video" in broken.error and not list(tmp_path.iterdir())
    results = {one.path: one.result for one in good}
    assert results == {footage / name: first_pass.ground(footage / name, CYCLIST) for name in GOOD}
    for was_done_before in False, True:
        saved = list(first_pass.ground_folder([*results], CYCLIST, output="out"))
        assert {one.path: Result.load(one.saved) for one in saved} == results
        assert {one.was_done_before for one in saved} == {was_done_before}
    with pytest.raises(ArtstvgError, match="ground_folder"):
        first_pass.ground(footage, CYCLIST)
    with pytest.raises(ArtstvgError, match="threshold"):  # at once, not when it is iterated
        first_pass.ground_folder(footage, CYCLIST, threshold=2)
    with pytest.raises(TypeError, match="treshold"):
        first_pass.ground_folder(footage, CYCLIST, treshold=0.3)


def checksummed(video):
    result = result_for(video)
    return replace(result, video=replace(result.video, sha256=files.sha256(video)))


def test_work_is_redone_when_its_video_settings_or_result_change(numbered, tmp_path):
    video, ledger = shutil.copy(numbered, tmp_path / "v.mp4"), Ledger(tmp_path, "settings")
    path = ledger.save(ledger.key(video), result := checksummed(video), "v")
    assert path.name == "v-2.json" and ledger.find(ledger.key(video)) == (result, path)
    assert not ledger.find(Ledger(tmp_path, "others").key(video))
    path.with_suffix(".mp4").touch()
    os.truncate(video, 999)
    assert not ledger.find(key := ledger.key(video)) and not path.exists()
    assert sorted(p.name for p in tmp_path.glob("superseded/*")) == ["v-2.json", "v-2.mp4"]
    assert ledger.save(key, result_for(video), "v") == path
    result_for(video, query="another").save(path)
    assert not ledger.find(key) and path.exists()


def test_a_reused_file_of_the_same_size_and_date_is_done_again_and_a_touched_one_is_not(
    numbered, tmp_path, monkeypatch
):
    monkeypatch.setattr(files, "_COARSEST_CLOCK_NS", -(10**12))
    video, ledger = shutil.copy2(numbered, tmp_path / "rec.ts"), Ledger(tmp_path, "settings")
    ledger.save(ledger.key(video), checksummed(video), "rec")
    os.utime(video, (5, 5))
    assert ledger.find(ledger.key(video))
    video.write_bytes(video.read_bytes()[::-1])
    os.utime(video, (5, 5))
    assert not ledger.find(ledger.key(video))


def test_a_files_answer_is_the_same_alone_in_a_folder_and_among_processes(
    session, footage, tmp_path
):
    (tmp_path / "copies").mkdir()
    for number in range(14):
        shutil.copy(footage / GOOD[0], tmp_path / f"copies/{number:02}.mp4")
    queries, output = (CYCLIST, "a policeman in a helmet"), tmp_path / "artstvg-out"
    done = torchrun("ground", tmp_path / "copies", *queries, "--json", "--no-video", "-o", output)
    assert done.returncode == 0 and done.stderr.count("14 of 14 videos searched") == 1, done.stderr
    assert len(list(output.glob("*.json"))) == 14 and "done before" not in done.stderr
    printed = [json.loads(line) for line in done.stdout.splitlines()]
    assert [one["video"]["path"] for one in printed] == sorted(map(str, tmp_path.glob("copies/*")))
    alone = session.with_options(cache=False).ground(footage / GOOD[0], queries)
    alone = json.loads(alone.to_json())["results"]
    assert [one["results"] for one in printed] == [alone] * 14 and alone[0]["tubes"][0]["verified"]
    assert run("export", "-o", "all.csv", cwd=tmp_path).stderr == ""
    assert (tmp_path / "all.csv").read_text().count(CYCLIST) == 14 * len(alone[0]["tubes"])


def test_files_tracks_and_names_that_are_not_utf8_are_all_searched(artstvg, bikes, tmp_path):
    latin, both = tmp_path / os.fsdecode(b"caf\xe9.mp4"), tmp_path / "both.mp4"
    ffmpeg("-ss", 4.2, "-i", bikes, "-t", 1.2, latin)
    ffmpeg("-ss", 8, "-t", 1.2, "-i", bikes, "-i", latin, "-map", 0, "-map", 1, both)
    done = artstvg("ground", both, latin, CYCLIST, "--track", "all", *FIRST_PASS, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    results = {path.stem: Result.load(path) for path in tmp_path.glob("artstvg-out/*.json")}
    found = {stem: (r.video.track, bool(r.hits)) for stem, r in results.items()}
    assert found == {"both-track1": (1, False), "both-track2": (2, True), "caf_": (None, True)}
    for command in ["report"], *(["export", "-f", kind] for kind in ("csv", "otio", "edl")):
        assert run(*command, "artstvg-out", cwd=tmp_path).returncode == 0


def test_the_walk_leaves_out_results_and_hidden_files_and_survives_a_loop(tmp_path):
    names = "x.MTS", "._x.MTS", ".Trash/y.mp4", "out/x.mp4", "artstvg-out/x.mp4", "sub/y.dav"
    for name in (*names, "old/.finished/1", "old/x.mp4"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "sub/loop").symlink_to(tmp_path)
    assert list_videos(tmp_path, tmp_path / "out").videos == [
        tmp_path / "x.MTS",
        tmp_path / "sub/y.dav",
    ]
    assert_refused(run("ground", tmp_path, "a car", "-o", tmp_path), 2, "-o")
    assert_refused(run("ground", tmp_path / "old/.finished", "a car"), 1, "no video")
