"""Files that commit 1df9180 wrote: a checkpoint, and a server's output folder with its review."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from helpers import invoke, is_within
from migrated import assert_finds_the_cyclist, assert_migrated
from scripted import ScriptedSession, hits_of, served

from artstvg_cli import Result

FILES = Path(__file__).parent / "1df9180"


@pytest.fixture
def root(tmp_path):
    """The footage and the output folder. Results name their videos by absolute paths."""
    shutil.copytree(FILES, tmp_path, dirs_exist_ok=True)
    for path in tmp_path.glob("out/*.json"):
        path.write_text(path.read_text().replace("/footage-root", str(tmp_path)))
    return tmp_path


def rows(path):
    table = csv.DictReader(path.read_text("utf-8-sig").splitlines())
    return [(row["start"], row["end"], row["note"]) for row in table]


def test_a_checkpoint_keeps_its_weights_and_settings(tmp_path):
    assert assert_migrated(FILES / "open.safetensors", tmp_path).config.screening


def test_a_checkpoint_searches_on_todays_index(first_pass, bikes):
    assert_finds_the_cyclist(first_pass.with_options(model=FILES / "open.safetensors"), bikes)


def test_each_result_opens_whole():
    paths = [*FILES.glob("out/*.json")]
    assert len(paths) == 6
    for path in paths:
        assert is_within(json.loads(Result.load(path).to_json()), json.loads(path.read_text()))


def test_every_past_search_opens_with_its_hits_and_decisions_and_needs_no_model(root):
    decisions = json.loads((root / "out/decisions.review").read_text())["decisions"]
    for _ in "before", "and after it has been given lists of its results":
        with served(session := ScriptedSession({}), root / "cams", output=root / "out") as api:
            past = api.json("GET", "searches")["searches"]
            searches = [api.json("GET", f"searches/{one['id']}") for one in past]
            assert [(x["state"], x["searched"], len(hits_of(x))) for x in searches] == [
                *(("stopped", 0, 1), ("done", 2, 2), ("done", 1, 2), ("done", 2, 2))
            ]
            assert rows(api.export(searches[-1], "csv", root)) == [("4.2", "4.8", "him")]
            assert api.json("GET", "review")["decisions"] == decisions and not session.requests


def test_a_command_uses_the_folders_review(root):
    assert invoke("export", root / "out", "--query", "a man", "-o", root / "x.csv").returncode == 0
    assert rows(root / "x.csv") == [("4.2", "4.8", "him")]
