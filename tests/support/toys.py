"""Tiny models that go by colour, and footage for them. They need no download."""

import cv2
import numpy as np
import torch
import torch.nn.functional as F

from artstvg_cli import Proposals, Session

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
