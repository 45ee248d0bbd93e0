import pytest
from helpers import ffmpeg, tube
from scripted import ScriptedSession, served


@pytest.fixture
def cams(numbered, tmp_path):
    """A folder with the videos `door` and `yard`."""
    (folder := tmp_path / "cams").mkdir()
    for stem in "door", "yard":
        ffmpeg("-i", numbered, "-c", "copy", "-metadata", f"title={stem}", folder / f"{stem}.mp4")
    return folder


@pytest.fixture
def scripted():
    return ScriptedSession({"door": (tube(1, 2), tube(2.4, 3, score=0.3), tube(4, 5, score=0.7))})


@pytest.fixture
def api(scripted, cams, tmp_path):
    with served(scripted, cams, output=tmp_path / "out") as opened:
        yield opened
