"""A random crowd of coloured boxes, and toy models to which any sentence means something."""

import zlib

import cv2
import numpy as np
import torch
import torch.nn.functional as F

from artstvg_cli import Proposals, Session

SIZE_PX, WIDTH = (128, 96), 8
_CODES = 255  # a box's red level is its number, and the background's is 0


def vector(*words):
    """A seeded embedding. All lean one way, so that most boxes fit most phrases."""
    noise = np.random.default_rng(zlib.crc32(repr(words).encode())).normal(size=WIDTH)
    return F.normalize(torch.tensor(1 + noise).float(), dim=0)


def crowd(seed, fps, length_s, people):
    """They come and go, stop, sink, jump and are hidden. The recording has pauses and idle time."""
    rng, time_s = np.random.default_rng(seed), 0.0
    codes = rng.integers(1, _CODES, people)
    place, speed = rng.uniform(0, 1, (people, 2)) * SIZE_PX, rng.normal(0, 4, (people, 2))
    size, is_there = rng.uniform((6, 14), (14, 34), (people, 2)), rng.random(people) < 0.5

    def some(per_s):
        return rng.random(people) < 1 - np.exp(-per_s / fps)

    while time_s < length_s:
        is_there ^= (moved := some(0.08))
        codes = np.where(moved, rng.integers(1, _CODES, people), codes)
        speed = np.where(some(0.2)[:, None], rng.normal(0, 4, (people, 2)) * rng.integers(2), speed)
        size = np.where(some(0.1)[:, None], size[:, ::-1], size)
        place = (place + speed / fps + 20 * some(0.02)[:, None]) % SIZE_PX
        rgb = np.zeros((*SIZE_PX[::-1], 3), np.uint8)
        for n in np.flatnonzero(is_there & ~some(0.1)):
            (x, y), (w, h), code = place[n].astype(int), size[n].astype(int), codes[n]
            rgb[max(0, y - h) : y + 1, x : x + w] = code, code * 7 % 256, code * 31 % 256
        for _ in range(round(30 * fps) if rng.random() < 0.004 / fps else 1):
            yield time_s, rgb
            time_s += 1 / fps + 40 * (rng.random() < 0.003 / fps)


class AnyText:
    def embed_text(self, phrases):
        return map(vector, phrases)


class CrowdDetector(AnyText):
    name = "crowd detector"

    def detect(self, pictures):
        return [self._propose(rgb[..., 0]) for rgb in pictures.cpu().numpy()]

    def logits(self, embedding, extras, text):
        return 4 * embedding @ text.T - 2

    def _propose(self, red):
        codes = [*np.flatnonzero(np.bincount(red.ravel())[1:] > 20) + 1] or [0]
        boxes = torch.tensor([cv2.boundingRect((red == x).astype(np.uint8)) for x in codes]).float()
        boxes[:, 2:] += boxes[:, :2]
        embeddings = torch.stack([vector(int(code)) for code in codes])
        return Proposals(boxes / torch.tensor(red.shape[::-1] * 2), embeddings, boxes[:, :0])


class CrowdImageText(AnyText):
    name, side_px, frames, width = "crowd embedder", 8, 1, WIDTH

    def embed_images(self, crops):
        return torch.stack([vector(int(clip.float().mean()) // 8) for clip in crops])


class CrowdVerifier:
    name, side_px = None, 8

    def ask(self, rgb, claims):
        return [float(3 + 6 * (vector(claim, int(rgb.mean()))[0] - 0.3)) for claim in claims]


def crowd_session(**options):
    models = {"appearance": CrowdImageText(), "verifier": CrowdVerifier()}
    return Session(detector=CrowdDetector(), cache=False, **models | options)
