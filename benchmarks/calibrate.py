"""Fit verification's thirteen numbers, and give its figures by cross-validation over videos.

usage: calibrate.py DATA [CHECKPOINT]

DATA holds events.jsonl, wild.jsonl, asked.jsonl and tracks.jsonl. Each video is scored with numbers
fitted on all the others.
CHECKPOINT is written as the shipped model with the numbers fitted on every video.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from tables import print_table, with_interval

from artstvg_cli import Session
from artstvg_cli.core.arrays import logit, sigmoid
from artstvg_cli.datasets.manifest import read_manifest
from artstvg_cli.datasets.samples import by_video
from artstvg_cli.evaluation.metrics import score
from artstvg_cli.evaluation.overlap import right_for
from artstvg_cli.evaluation.run import model_answers
from artstvg_cli.runtime.distributed import SINGLE_PROCESS
from artstvg_cli.search.checkpoint import load_checkpoint, save_checkpoint
from artstvg_cli.search.whether.verification import Verification

SETS = "events", "wild", "asked", "tracks"
OF_WHO = "first_pass", "behind", "likeness", "verdict", "only_who", "bare", "detected"
OF_WHEN = "change", "state_after"
POOLED = {  # the rarer kinds of `events`
    "enter, leave": ("enter", "leave"),
    "sit down, stand up, lie down, bend": ("sit-down", "stand-up", "lie-down", "bend"),
    "start, stop, turn, approach": ("start", "stop", "turn", "approach"),
    "pick up, put down, open, close": ("pick-up", "put-down", "open", "close"),
}
COLUMNS = {
    "answered": "Answered",
    "hit_f1": "Hit F1",
    "idf1": "IDF1",
    "m_tIoU": "m_tIoU",
    "m_vIoU": "m_vIoU",
    "listed": "Listed",
    "clear": "Clear",
    "calibration_error": "Calibration error",
}
CLEAR_SHARE = 0.5  # of the absent targets that have a candidate are to have no possible tube
FALSE_ALARM_COST = (
    1.5  # in misses: a wrong "found" misleads, and a miss is still listed as possible
)
RIDGE = 1.0
BLUR_LOGITS = 0.5  # of each score, so that one close call cannot move the threshold far
ROUNDS = 3  # which candidates are found depends on the numbers, so they are fitted again


def main(data: Path, output: Path | None = None) -> None:
    sets = {name: read_manifest(data / f"{name}.jsonl") for name in SETS}
    samples = [sample for group in sets.values() for sample in group]
    sets["wild and asked"] = sets["wild"] + sets["asked"]
    session, videos, checkpoint = Session(), by_video(samples), load_checkpoint("open")
    usual, seen = checkpoint.config.verification, remember_verifications()

    def calibrated(calibration):
        verification = replace(usual, calibration=calibration)
        return replace(checkpoint, config=replace(checkpoint.config, verification=verification))

    shipped = model_answers(samples, session, SINGLE_PROCESS)
    cases = {
        video: [(s, candidates_of(seen, video, s.query)) for s in group]
        for video, group in videos.items()
    }

    answers = {}
    for video, group in videos.items():
        others = [case for other in videos if other != video for case in cases[other]]
        held_out = session.with_options(model=calibrated(fit(usual.calibration, others)))
        answers |= model_answers(group, held_out, SINGLE_PROCESS)
    first = model_answers(samples, session.with_options(verifier="none"), SINGLE_PROCESS)
    rows = [
        [name, way, *(with_interval(figures, key) for key in COLUMNS)]
        for name, group in sets.items()
        for way, figures in (
            ("First pass", score(group, first)),
            ("Verified", score(group, answers)),
            ("Verified, as shipped", score(group, shipped)),
        )
    ]
    print_table(["Set", "Search", *COLUMNS.values()], rows)
    print_kinds(sets["events"], answers)
    print_kinds(sets["wild and asked"], answers)

    calibration = fit(usual.calibration, [case for group in cases.values() for case in group])
    print(calibration)
    if output:
        save_checkpoint(calibrated(calibration), output)


def print_kinds(samples, answers) -> None:
    def name(sample):
        return next((name for name, kinds in POOLED.items() if sample.kind in kinds), sample.kind)

    def met(group):
        return f"{sum(is_met(s, answers[s.id]) for s in group)} of {len(group)}" if group else ""

    rows = []
    for kind in sorted({*map(name, samples)}):
        group = [sample for sample in samples if name(sample) == kind]
        present, absent = ([s for s in group if bool(s.events) == x] for x in (True, False))
        t_iou = score(group, answers)["m_tIoU"]
        rows.append([kind, met(present), met(absent), "" if t_iou is None else f"{t_iou:.0f}"])
    print_table(["Kind", "Present: found, and right", "Absent: not found", "m_tIoU"], rows)


def remember_verifications() -> dict:
    """Verify each candidate only once, since its measurements do not depend on the calibration."""
    seen, verify = {}, Verification.verify

    def remembering(verification, asked):
        video = verification.recording.files[0].info.path
        keys = [(video, one.query.text, one.tube) for one in asked]
        new = {key: one for key, one in zip(keys, asked, strict=True) if key not in seen}
        seen.update(zip(new, verify(verification, [*new.values()]), strict=True))
        return [seen[key] for key in keys]

    Verification.verify = remembering
    return seen


def candidates_of(seen, video, query) -> list:
    """Return what was measured of each candidate, in the first pass's order."""
    keys = sorted((k for k in seen if k[:2] == (video, query)), key=lambda k: -k[2].score)
    return [seen[key] for key in keys if seen[key]]


def is_met(sample, answer) -> bool:
    if not sample.events:
        return not answer.tubes
    return bool(answer.tubes and right_for(answer.tubes[0], sample))


def fit(calibration, cases):
    """An event that lacks a step is never a hit, whatever its score, so it is left out."""
    for _ in range(ROUNDS):
        scored = [
            (s, [x for x in calibration.with_behind(group) if not x.candidate.tube.missing])
            for s, group in cases
        ]
        calibration = fit_once(calibration, scored)
    return calibration


class Linear:
    """A weighted sum of some measurements, which are standardised so that one ridge suits all."""

    def __init__(self, measured, names, bias_name):
        x = torch.tensor([[getattr(one, name) for name in names] for one in measured]).double()
        self.names, self.mean, self.deviation = (*names, bias_name), x.mean(0), x.std(0)
        self.x = (x - self.mean) / self.deviation
        self.weights = torch.zeros(len(self.names), dtype=torch.double, requires_grad=True)

    def logits(self):
        return self.x @ self.weights[:-1] + self.weights[-1]

    def numbers(self):
        slopes = self.weights[:-1] / self.deviation
        values = *slopes.tolist(), (self.weights[-1] - slopes @ self.mean).item()
        return {name: round(value, 2) for name, value in zip(self.names, values, strict=True)}


def fit_once(calibration, cases):
    """Ridge logistic regression of "is right" on the measurements, and then the two thresholds."""
    parts = [(part, sample) for sample, group in cases for part in group]
    truth = torch.tensor(
        [bool(right_for(part.candidate.tube, sample)) for part, sample in parts]
    ).double()
    measured = [part.measurements for part, _ in parts]
    has_change = torch.tensor([one.change is not None for one in measured])
    unfitted = replace(calibration, bias=0.0, **dict.fromkeys(OF_WHO, 0.0))
    offset = torch.tensor([unfitted.logit(one._replace(change=None)) for one in measured])
    who = Linear(measured, OF_WHO, "bias")
    when = Linear([one for one in measured if one.change is not None], OF_WHEN, "happened_bias")
    optimiser = torch.optim.LBFGS([who.weights, when.weights], line_search_fn="strong_wolfe")

    def loss():
        optimiser.zero_grad()
        logits = who.logits() + offset
        joined = -torch.logaddexp(-logits[has_change], -when.logits())  # see `soft_min`
        logits = logits.masked_scatter(has_change, joined)
        total = torch.nn.functional.binary_cross_entropy_with_logits(logits, truth, reduction="sum")
        total = total + RIDGE / 2 * (who.weights.square().sum() + when.weights.square().sum())
        total.backward()
        return total

    for _ in range(3):
        optimiser.step(loss)
    calibration = replace(calibration, **who.numbers(), **when.numbers())

    right, absent = [], []
    for sample, group in cases:
        best = max(group, key=lambda part: calibration.logit(part.measurements), default=None)
        chance = float(sigmoid(np.array(calibration.logit(best.measurements)))) if best else 0.0
        if sample.events:
            right.append(chance if best and right_for(best.candidate.tube, sample) else 0.0)
        else:
            absent.append(chance)
    return replace(
        calibration,
        threshold=best_threshold(right, absent),
        possible_from=round(float(np.quantile([x for x in absent if x], CLEAR_SHARE)), 2),
    )


def best_threshold(right, absent) -> float:
    """The one that finds the most for the fewest false alarms, when the scores are blurred."""
    grid = np.arange(5, 95) / 100

    def share_found(scores):
        above = logit(np.clip(scores, 1e-6, 1 - 1e-6)) - logit(grid)[:, None]
        return sigmoid(above / BLUR_LOGITS).mean(1)

    return float(grid[(share_found(right) - FALSE_ALARM_COST * share_found(absent)).argmax()])


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
