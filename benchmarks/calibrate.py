"""Fit verification's seven numbers, and give its figures by cross-validation over videos.

usage: calibrate.py DATA [CHECKPOINT]

DATA holds wild.jsonl and asked.jsonl. Each video is scored with numbers fitted on all the others.
CHECKPOINT is written as the shipped model with the numbers fitted on every video.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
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

FITTED = ("first_pass", "behind", "likeness", "verdict")
COLUMNS = {
    "answered": "Answered",
    "hit_f1": "Hit F1",
    "m_tIoU": "m_tIoU",
    "m_vIoU": "m_vIoU",
    "listed": "Listed",
    "clear": "Clear",
    "calibration_error": "Calibration error",
}
CLEAR_SHARE = 0.55  # of absent targets are to have no possible tube; half, with a margin
RIDGE = 1.0
BLUR_LOGITS = 0.5  # of each score, so that one close call cannot move the threshold far
ROUNDS = 3  # which candidates are found depends on the numbers, so they are fitted again


def main(data: Path, output: Path | None = None) -> None:
    sets = {name: read_manifest(data / f"{name}.jsonl") for name in ("wild", "asked")}
    sets["Together"] = samples = sets["wild"] + sets["asked"]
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
    rows = []
    for kind in sorted({sample.kind for sample in samples}):
        group = [sample for sample in samples if sample.kind == kind]
        rows.append(
            [kind, len(group), *(sum(is_met(s, x[s.id]) for s in group) for x in (first, answers))]
        )
    print_table(["Kind", "Queries", "Right in the first pass", "After verification"], rows)

    calibration = fit(usual.calibration, [case for group in cases.values() for case in group])
    print(calibration)
    if output:
        save_checkpoint(calibrated(calibration), output)


def remember_verifications() -> dict:
    """Verify each candidate only once, since its measurements do not depend on the calibration."""
    seen, verify = {}, Verification.verify

    def remembering(verification, asked):
        keys = [(verification.footage.info.path, query.text, one.tube) for query, one in asked]
        new = {key: pair for key, pair in zip(keys, asked, strict=True) if key not in seen}
        seen.update(zip(new, verify(verification, [*new.values()]), strict=True))
        return [seen[key] for key in keys]

    Verification.verify = remembering
    return seen


def candidates_of(seen, video, query) -> list:
    """Return each candidate's occurrences, in the first pass's order."""
    keys = sorted((k for k in seen if k[:2] == (video, query)), key=lambda k: -k[2].score)
    return [seen[key] for key in keys]


def is_met(sample, answer) -> bool:
    if not sample.events:
        return not answer.tubes
    return bool(answer.tubes and right_for(answer.tubes[0], sample))


def fit(calibration, cases):
    for _ in range(ROUNDS):
        scored = [
            (s, [part for parts in calibration.with_behind(group) for part in parts])
            for s, group in cases
        ]
        calibration = fit_once(calibration, scored)
    return calibration


def fit_once(calibration, cases):
    """Ridge logistic regression of "is right" on the measurements, and then the two thresholds."""
    parts = [
        (part, bool(right_for(part.tube, sample))) for sample, group in cases for part in group
    ]
    x = np.array([[getattr(part.measurements, name) for name in FITTED] for part, _ in parts])
    mean, deviation, truth = x.mean(0), x.std(0), np.array([is_right for _, is_right in parts])
    x = np.column_stack([(x - mean) / deviation, np.ones(len(x))])
    unfitted = replace(calibration, bias=0.0, **dict.fromkeys(FITTED, 0.0))
    offset, weights = np.array([unfitted.logit(part.measurements) for part, _ in parts]), 0 * x[0]
    for _ in range(25):
        p = sigmoid(x @ weights + offset)
        curvature = (x.T * p * (1 - p)) @ x + RIDGE * np.eye(len(weights))
        weights -= np.linalg.solve(curvature, x.T @ (p - truth) + RIDGE * weights)
    slopes = weights[:-1] / deviation
    numbers = zip((*FITTED, "bias"), (*slopes, weights[-1] - slopes @ mean), strict=True)
    calibration = replace(calibration, **{name: round(float(value), 2) for name, value in numbers})

    right, absent = [], []
    for sample, group in cases:
        best = max(group, key=lambda part: calibration.logit(part.measurements), default=None)
        chance = float(sigmoid(np.array(calibration.logit(best.measurements)))) if best else 0.0
        if sample.events:
            right.append(chance if best and right_for(best.tube, sample) else 0.0)
        else:
            absent.append(chance)
    return replace(
        calibration,
        threshold=best_threshold(right, absent),
        possible_from=round(float(np.quantile(absent, CLEAR_SHARE)), 2),
    )


def best_threshold(right, absent) -> float:
    """The one with the highest `answered`, when the scores are blurred."""
    grid = np.arange(5, 95) / 100

    def share_found(scores):
        above = logit(np.clip(scores, 1e-6, 1 - 1e-6)) - logit(grid)[:, None]
        return sigmoid(above / BLUR_LOGITS).mean(1)

    return float(grid[(share_found(right) - share_found(absent)).argmax()])


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
