"""Models of a user's own, passed to a session. Nothing is downloaded, and nothing is patched."""

from fractions import Fraction

import pytest
import torch
from toys import ToyDetector, frames, toy_session

from artstvg_cli import ArtstvgError
from artstvg_cli.video import write_mp4


def assert_finds_the_red_square(answer):
    hit = answer.tubes[0]
    assert (hit.start, hit.end) == pytest.approx((2, 5), abs=0.35)
    assert hit.boxes_at(3.5) == pytest.approx([60, 20, 90, 50], abs=6)


@pytest.fixture
def video(tmp_path):
    write_mp4(tmp_path / "a.mp4", (rgb for _, rgb in frames()), (160, 120), Fraction(10))
    return tmp_path / "a.mp4"


def test_toy_models_search_with_no_download(tmp_path, monkeypatch):
    monkeypatch.setenv("ARTSTVG_BACKBONES", str(tmp_path))  # so that asking for a model would fail
    with toy_session() as session:
        red, green = session.ground(frames(), ["a red square", "a green square"]).results
    assert_finds_the_red_square(red)
    assert len(red.tubes) == 1 and red.tubes[0].verified and not (green.tubes or red.warnings)


def test_the_cache_keeps_a_toy_detectors_boxes_under_its_name(video):
    class Broken(ToyDetector):
        def detect(self, pictures):
            raise NotImplementedError

    first = toy_session().ground(video, "a red square")
    assert_finds_the_red_square(first.results[0])
    assert toy_session(Broken()).ground(video, "a red square") == first
    Broken.name = "toy detector 2"
    with pytest.raises(NotImplementedError):
        toy_session(Broken()).ground(video, "a red square")


def test_a_toy_detector_works_beside_the_real_models(first_pass, video):
    session = first_pass.with_options(detector=ToyDetector())
    assert_finds_the_red_square(
        session.ground(video, "a red square", threshold=0, top=1).results[0]
    )


def test_a_detector_that_gives_no_numbers_is_named():
    class Overflowing(ToyDetector):
        def detect(self, pictures):
            return [one._replace(box=one.box * torch.nan) for one in super().detect(pictures)]

    with pytest.raises(ArtstvgError, match="toy detector 1 gave values that are not numbers"):
        toy_session(Overflowing()).ground(frames(), "a red square")
