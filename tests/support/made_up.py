"""Inputs that come out the same on every machine: frames, tracks, visits and queries."""

import numpy as np
import torch
import torch.nn.functional as F

from artstvg_cli.core.nouns import EVERYDAY_NOUNS
from artstvg_cli.index.config import OWL_VIT
from artstvg_cli.index.palettes import palettes, unit_palettes
from artstvg_cli.index.subjects import Descriptor
from artstvg_cli.index.visit import Samples, Visit
from artstvg_cli.models.owl_vit import OwlVit
from artstvg_cli.query.embedding import Embeddings, Query
from artstvg_cli.query.phrases import phrases_of
from artstvg_cli.query.reader import read
from artstvg_cli.runtime.device import CPU_FP32
from artstvg_cli.search.candidate import Candidate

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
    """A `Window`'s fields: visits that drift, each rather like one of the reference nouns."""
    rng = np.random.RandomState(0)

    def noise(*shape):
        return torch.tensor(rng.normal(size=shape)).float()

    def near(table, *shape):
        return F.normalize(table[:slots] + 0.02 * noise(*shape, slots, table.shape[1]), dim=-1)

    velocity = 0.01 * noise(frames, slots, 2)
    centre = 0.5 + 0.12 * noise(slots, 2) + velocity.cumsum(0)
    half = 0.12 + 0.03 * noise(slots, 2)
    box = torch.cat([centre - half, centre + half], -1).clamp(0, 1)
    time = torch.arange(frames)
    return {
        "time_s": time.double() / 3.2,
        "after_cut": time < 0,
        "camera": torch.eye(2, 3).repeat(frames, 1, 1),
        "is_relit": time < 0,
        "ids": torch.arange(slots),
        "view": torch.zeros(frames, slots).long(),
        "by_noun": torch.full((frames, slots, len(EVERYDAY_NOUNS)), -9.0),
        "seen": (noise(frames, slots) > -1.5) | (time == 0)[:, None],
        "is_new": (time == 0)[:, None].repeat(1, slots),
        "box": box,
        "previous_box": box + 0.01 * noise(frames, slots, 4),
        "velocity": 3.2 * velocity,
        "change": noise(frames, slots).sigmoid(),
        "objectness": noise(frames, slots) - 2,
        "mover_score": noise(frames, slots) - 3,
        "colours": noise(frames, slots, 2, 11).softmax(-1),
        "palette": torch.full((frames, slots, 6, 100), 25, dtype=torch.uint8),
        "embedding": (400 * near(references.nouns.detector, frames)).clamp(-127, 127).char(),
        "extras": torch.tensor([-1.0, 8.0]) + 0.1 * noise(frames, slots, 2),
        "appearance": near(references.sentences.appearance).half(),
        "appearance_row": torch.tensor([0, 1, 2, 3, -1, -1]).repeat(frames, 1),
    }


def visit(times_s, box, subject=1, watched_s=(0, 60), pan=0.0, end_s=None, **more):
    """It is seen whole at each of these times. `box` is in fractions of the picture."""
    times_s = np.array(times_s, float)
    count, ends_s = len(times_s), np.append(times_s[1:], end_s or times_s[-1] + 1 / 3.2)
    camera, no = np.tile([[1, 0, pan], [0, 1, 0]], (count, 1, 1)), np.zeros(count, bool)
    boxes, zeros = np.broadcast_to(box, (count, 4)), np.zeros(count)
    samples = Samples(times_s, np.c_[times_s, ends_s], no, camera, ~no, boxes, zeros, zeros, zeros)
    palette = unit_palettes(palettes(np.zeros((8, 8, 3), np.uint8), np.array([[0.0, 0, 1, 1]])))[0]
    looks = Descriptor(palette, np.zeros(2))
    return Visit(
        more.pop("id", 0), "person", subject, looks, samples, np.zeros((0, 6)), watched_s, **more
    )


def candidate(query, its_visit, score=0.9, size_px=(640, 480), words=0.0):
    stay, beside = its_visit.tube(score, size_px), np.zeros(len(its_visit.samples.seen))
    return Candidate(0, query, its_visit, stay, stay, beside, 0.0, words)


def query(references, text):
    phrases = phrases_of(text)
    return Query(text, read(text), phrases, Embeddings(*embeddings(references, len(phrases.foils))))


def embeddings(references, foils):
    """Reference phrases stand in for a query's: the noun, and sentences for the rest."""
    pairs = zip(references.nouns, references.sentences, strict=True)
    return [
        torch.cat([noun[1:2], rest[:2], noun[3:4], rest[44 : 44 + foils]]) for noun, rest in pairs
    ]
