"""Models of a user's own, passed to a session. Nothing is downloaded, and nothing is patched."""

from fractions import Fraction

import numpy as np
import pytest
import torch
from toys import ToyDetector, frames, toy_session

from artstvg_cli import ArtstvgError, Proposals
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


def test_a_detectors_own_scale_stays_with_it():
    class Percent(ToyDetector):
        name, logit_range = "toy detector, in percent", (4.0, 40.0)

        def logits(self, *arguments):
            return 10 * super().logits(*arguments) + 50

    ours, theirs = (toy_session(x).ground(frames(), "a red square") for x in (None, Percent()))
    assert_finds_the_red_square(theirs.results[0])
    assert theirs.results[0].tubes[0].score == pytest.approx(
        ours.results[0].tubes[0].score, abs=1e-3
    )


def test_a_tracker_is_passed_in_like_the_models(video):
    class UpperHalf:
        """Gives each colour one track, and leaves out what is low in the picture."""

        name = "upper half 1"

        def update(self, state, found):
            return np.where(found.box[:, 3] < 0.5, found.embedding.argmax(1), -1)

    queries = "a red square", "a blue square"
    assert all(answer.tubes for answer in toy_session().ground(video, queries).results)
    red, blue = toy_session(tracker=UpperHalf()).ground(video, queries).results
    assert_finds_the_red_square(red)
    assert not blue.tubes


def test_more_than_24_things_may_be_in_view():
    class Grid(ToyDetector):
        name = "toy grid"

        def detect(self, pictures):
            corners = torch.cartesian_prod(torch.arange(10) / 10, torch.arange(6) / 6)
            red, box = torch.eye(4)[:1].repeat(60, 1), torch.cat([corners, corners + 0.08], 1)
            return [Proposals(box, red, box[:, :0])] * len(pictures)

        def embed_text(self, phrases):
            return (torch.eye(4)[0] for _ in phrases)

    red = np.full((120, 160, 3), (255, 0, 0), np.uint8)
    (answer,) = (
        toy_session(Grid())
        .ground(((n / 4, red) for n in range(12)), "how many red squares?")
        .results
    )
    assert answer.answer.count == len(answer.tubes) == 60
