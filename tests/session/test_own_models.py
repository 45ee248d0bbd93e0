"""Models of a user's own, passed to a session. Nothing is downloaded, and nothing is patched."""

from fractions import Fraction

import cv2
import numpy as np
import pytest
import torch
import torch.nn.functional as F

from artstvg_cli import ArtstvgError, Proposals, Session
from artstvg_cli.video import write_mp4

COLOURS = "red", "green", "blue"


def colour_of(rgb):
    """An embedding [4]: how much of some pixels is each colour, and how much is none."""
    shares = (rgb.reshape(-1, 3) > 200).mean(0)
    return F.normalize(torch.tensor([*shares, 0.02]).float(), dim=0)


class ToyText:
    """Its space has an axis for each colour, and one for everything else."""

    def embed_text(self, phrases):
        for phrase in phrases:
            named = [float(colour in phrase.split()) for colour in COLOURS]
            yield F.normalize(torch.tensor([*named, 0.01]), dim=0)


class ToyDetector(ToyText):
    """Proposes the bounds of each colour's pixels. It has no extras, and no shift or scale."""

    name = "toy detector 1"

    def detect(self, pictures):
        return [self._propose(rgb) for rgb in pictures.cpu().numpy()]

    def logits(self, embedding, extras, text):
        return 3 * embedding @ text.T - 4

    def _propose(self, rgb):
        boxes = [cv2.boundingRect((rgb[..., n] > 200).astype(np.uint8)) for n in range(3)]
        boxes = [(x, y, x + w, y + h) for x, y, w, h in boxes if w] or [(0, 0, 8, 8)]
        embeddings = [colour_of(rgb[y1:y2, x1:x2]) for x1, y1, x2, y2 in boxes]
        box = torch.tensor(boxes) / torch.tensor(rgb.shape[1::-1] * 2)
        return Proposals(box, torch.stack(embeddings), extras=torch.zeros(len(box), 0))


class ToyImageText(ToyText):
    name, side_px, frames, width = "toy embedder 1", 16, 1, 4

    def embed_images(self, crops):
        return torch.stack([colour_of(clip.cpu().numpy()) for clip in crops])


class ToyVerifier:
    name, side_px = "toy verifier 1", 16

    def ask(self, rgb, claims):
        shown = COLOURS[int(colour_of(rgb)[:3].argmax())]
        return [5.0 if shown in claim else -5.0 for claim in claims]


def frames():
    """A blue square stands still, and a red one crosses from 2 to 5 s."""
    for number in range(70):
        rgb, x = np.full((120, 160, 3), 40, np.uint8), 4 * (number - 20)
        rgb[80:110, 10:40] = 0, 0, 255
        if 20 <= number < 50:
            rgb[20:50, x : x + 30] = 255, 0, 0
        yield number / 10, rgb


def toy_session(detector=None, **options):
    models = {"appearance": ToyImageText(), "verifier": ToyVerifier()}
    return Session(detector=detector or ToyDetector(), **models | options)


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
