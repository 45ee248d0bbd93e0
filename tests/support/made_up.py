"""Inputs that come out the same on every machine, for pinning a checkpoint's answers."""

import numpy as np
import torch
import torch.nn.functional as F

from artstvg_cli.index.config import OWL_VIT
from artstvg_cli.models.owl_vit import OwlVit
from artstvg_cli.query.embedding import Embeddings, Query
from artstvg_cli.query.phrases import phrases_of
from artstvg_cli.query.reader import read
from artstvg_cli.runtime.device import CPU_FP32

# It scores stored boxes without its weights, so nothing is downloaded.
DETECTOR = OwlVit(OWL_VIT, CPU_FP32, (108, 256))
QUERIES = [
    "a man",
    "the taller man on the left",
    "a woman in a red jacket and blue jeans next to the van",
    "a man in black jumps",
]


def frames():
    for number in range(40):
        rgb = np.full((96, 128, 3), 60, np.uint8)
        rgb[30:46, 2 * number : 2 * number + 16] = 255
        yield number / 3.2, rgb


def window(references, frames=48, slots=6):
    """A `Window`'s fields: things that drift, each rather like one of the reference nouns."""
    rng = np.random.RandomState(0)

    def noise(*shape):
        return torch.tensor(rng.normal(size=shape)).float()

    def near(table, *shape):
        return F.normalize(table[:slots] + 0.02 * noise(*shape, slots, table.shape[1]), dim=-1)

    velocity = 0.01 * noise(frames, slots, 2)
    centre = 0.5 + 0.12 * noise(slots, 2) + velocity.cumsum(0)
    half = 0.12 + 0.03 * noise(slots, 2)
    box = torch.cat([centre - half, centre + half], -1).clamp(0, 1)
    track, time = torch.arange(slots).repeat(frames, 1), torch.arange(frames)
    return {
        "time_s": time.double() / 3.2,
        "after_cut": time < 0,
        "camera": torch.eye(2, 3).repeat(frames, 1, 1),
        "track": track,
        "seen": (noise(frames, slots) > -1.5) | (time == 0)[:, None],
        "is_new": (time == 0)[:, None].repeat(1, slots),
        "box": box,
        "previous_box": box + 0.01 * noise(frames, slots, 4),
        "velocity": velocity,
        "link_cost": noise(frames, slots).abs(),
        "change": noise(frames, slots).sigmoid(),
        "objectness": noise(frames, slots) - 2,
        "mover_score": noise(frames, slots) - 3,
        "colours": noise(frames, slots, 2, 11).softmax(-1),
        "palette": torch.full((frames, slots, 3, 100), 25, dtype=torch.uint8),
        "embedding": (400 * near(references.nouns.detector, frames)).clamp(-127, 127).char(),
        "extras": torch.tensor([-1.0, 8.0]) + 0.1 * noise(frames, slots, 2),
        "appearance": near(references.sentences.appearance).half(),
        "appearance_row": track.where(track < 4, -1),
        "motion": near(references.sentences.motion).half(),
        "motion_row": track.where(track < 2, -1),
    }


def query(references, text):
    phrases = phrases_of(text)
    return Query(text, read(text), phrases, Embeddings(*embeddings(references, len(phrases.foils))))


def embeddings(references, foils):
    """Reference phrases stand in for a query's: the noun, and sentences for the rest."""
    pairs = zip(references.nouns, references.sentences, strict=True)
    return [
        torch.cat([noun[1:2], rest[:2], noun[3:4], rest[44 : 44 + foils]]) for noun, rest in pairs
    ]
