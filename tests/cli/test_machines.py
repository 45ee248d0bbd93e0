"""Full disks, closed streams, edited results and shells' wildcards. No model is needed."""

import errno
import json
import os
import resource
import shutil
import subprocess
from dataclasses import replace
from types import SimpleNamespace

import pytest
from helpers import ARTSTVG, assert_refused, read_all, result_for, run, tube

from artstvg_cli.cli.arguments import quoting_hint, split_words
from artstvg_cli.errors import UsageError, closed_pipe_ignored


@pytest.mark.parametrize("command", [["render"], ["export", "-f", "clips"], ["report"]])
def test_a_write_that_fails_is_an_error_and_leaves_no_mp4(numbered, tmp_path, command):
    result_for(numbered, tube(0, 6)).save(tmp_path / "r.json")
    done = subprocess.run(
        [*ARTSTVG, *command, tmp_path / "r.json"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)),
        capture_output=True,
        text=True,
    )
    assert_refused(done, 1, "could not be written")
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["r.json"]


@pytest.mark.parametrize("streams", [">&-", ">&- 2>&- <&-", "| true", "2>&1 | true"])
def test_closed_streams_cost_no_output(numbered, tmp_path, streams):
    replace(result_for(numbered, tube(0, 1), tube(2, 3)), status="partial").save(
        tmp_path / "r.json"
    )
    shell = ["bash", "-o", "pipefail", "-c", f'"$@" {streams}', "-"]
    done = subprocess.run(
        [*shell, *ARTSTVG, "export", tmp_path, "-f", "clips"], capture_output=True
    )
    assert done.returncode == 0 and b"Traceback" not in done.stderr
    assert [len(read_all(path)) for path in tmp_path.glob("*.mp4")] == [25, 25]


def test_on_windows_a_closed_pipe_is_an_invalid_argument(monkeypatch):
    error = OSError(errno.EINVAL, "Invalid argument")
    with pytest.raises(OSError, match="Invalid"), closed_pipe_ignored():
        raise error
    monkeypatch.setattr("artstvg_cli.errors.sys", SimpleNamespace(platform="win32"))
    with closed_pipe_ignored():
        raise error


@pytest.mark.parametrize("command", [["render"], ["report"], ["export", "-f", "clips", "--boxes"]])
def test_an_edited_box_is_drawn_within_the_picture_or_refused(numbered, tmp_path, command):
    result_for(numbered, tube(5.8, 900, (-5e9, 0, 5e9, 5e9))).save(tmp_path / "r.json")
    assert run(*command, tmp_path / "r.json").returncode == 0
    result_for(numbered, tube(0, 1, (0, 0, 1e300, 1e300))).save(tmp_path / "r.json")
    assert_refused(run(*command, tmp_path / "r.json"), 1, "too large")


def test_the_hits_of_a_file_that_was_since_replaced_are_left_out(numbered, tmp_path):
    for age, (name, tubes) in enumerate({"old": [tube(1, 2)], "new": []}.items()):
        result = result_for(numbered, *tubes)
        replace(result, video=replace(result.video, sha256=name)).save(tmp_path / f"{name}.json")
        os.utime(tmp_path / f"{name}.json", (age, age))
    assert "old.json is left out" in run("export", tmp_path).stderr
    assert len((tmp_path / "new.csv").read_text().splitlines()) == 1
    assert json.loads((tmp_path / "old.json").read_text())["results"][0]["tubes"]


def test_leading_files_are_inputs_and_the_rest_are_queries(numbered, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "a.mp4", "b.mp4", "c", "cat":
        shutil.copy(numbered, name)
    for name in "people", "cam2":
        (tmp_path / name).mkdir()

    def split(first, *rest, has_more=False):
        return split_words(first, rest, has_more)

    assert split("a.mp4", "b.mp4", "c", "a car") == (["a.mp4", "b.mp4", "c"], ["a car"])
    assert split("a.mp4", "b.mp4", has_more=True) == (["a.mp4", "b.mp4"], [])
    assert split("a.mp4", "people", "dogs") == (["a.mp4"], ["people", "dogs"])
    assert split("a.mp4", "cat") == (["a.mp4"], ["cat"])
    assert split("people", "cam2", "a car") == (["people", "cam2"], ["a car"])
    assert split("a.mp4", "car " * 400)[0] == ["a.mp4"]
    faults = {"no such file": ("gone.mp4", "a car"), "come before": ("a car", "b.mp4")}
    for cause, rest in faults.items():
        with pytest.raises(UsageError, match=cause):
            split("a.mp4", *rest)
    assert '"red car"' in quoting_hint(["red", "car"]) and not quoting_hint(["red car", "van"])
