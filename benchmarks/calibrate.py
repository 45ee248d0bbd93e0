"""Fit the second look's seven numbers, and give its figures by cross-validation over videos.

usage: calibrate.py DATA [CHECKPOINT]

DATA holds wild.jsonl and asked.jsonl. Each video is scored with numbers fitted on all the others.
CHECKPOINT is written as the shipped model with the numbers fitted on every video.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from tables import print_table, with_interval

from artstvg_cli.datasets.manifest import read_manifest
from artstvg_cli.datasets.samples import by_video
from artstvg_cli.evaluation.metrics import score
from artstvg_cli.evaluation.overlap import right_for
from artstvg_cli.evaluation.run import model_answers
from artstvg_cli.models import load_grounder
from artstvg_cli.open.checkpoint import save_model
from artstvg_cli.open.look.examiner import Examiner
from artstvg_cli.open.training.validate import choose_threshold
from artstvg_cli.runtime.distributed import ALONE
from artstvg_cli.sampled import sigmoid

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
ROUNDS = 3  # which candidates are found depends on the numbers, so they are fitted again


def main(data: Path, checkpoint: Path | None = None) -> None:
    sets = {name: read_manifest(data / f"{name}.jsonl") for name in ("wild", "asked")}
    sets["Both"] = samples = sets["wild"] + sets["asked"]
    grounder, videos = load_grounder("open", "auto", True), by_video(samples)
    grounder.prepare(sample.query for sample in samples)
    look, seen = grounder.look, remember_examinations()
    shipped = model_answers(samples, grounder, ALONE)
    cases = {
        video: [(s, candidates_of(seen, video, s.query)) for s in own]
        for video, own in videos.items()
    }

    answers = {}
    for video, own in videos.items():
        others = [case for other in videos if other != video for case in cases[other]]
        grounder.look = replace(look, judge=fit(look.judge, others))
        answers |= model_answers(own, grounder, ALONE)
    grounder.look = None
    first = model_answers(samples, grounder, ALONE)
    rows = [
        [name, way, *(with_interval(figures, key) for key in COLUMNS)]
        for name, own in sets.items()
        for way, figures in (
            ("First pass", score(own, first)),
            ("Both", score(own, answers)),
            ("Both, as shipped", score(own, shipped)),
        )
    ]
    print_table(["Set", "Looks", *COLUMNS.values()], rows)
    rows = []
    for kind in sorted({sample.kind for sample in samples}):
        own = [sample for sample in samples if sample.kind == kind]
        rows.append(
            [kind, len(own), *(sum(is_met(s, x[s.id]) for s in own) for x in (first, answers))]
        )
    print_table(["Kind", "Queries", "Right in the first pass", "With the second look"], rows)

    judge = fit(look.judge, [case for own in cases.values() for case in own])
    print(judge)
    if checkpoint:
        config = replace(grounder.model.config, second_look=replace(look, judge=judge))
        save_model(replace(grounder.model, config=config), checkpoint)


def remember_examinations() -> dict:
    """What a candidate shows does not depend on the judge, so each is examined only once."""
    seen, examine = {}, Examiner.examine

    def remembering(examiner, candidates, *rest):
        keys = [(examiner.eyes.recall.info.path, one.query.text, one.tube) for one in candidates]
        new = {key: one for key, one in zip(keys, candidates, strict=True) if key not in seen}
        seen.update(zip(new, examine(examiner, [*new.values()], *rest), strict=True))
        return [seen[key] for key in keys]

    Examiner.examine = remembering
    return seen


def candidates_of(seen, video, query) -> list:
    """Each one's parts, in the first pass's order."""
    keys = sorted((k for k in seen if k[:2] == (video, query)), key=lambda k: -k[2].score)
    return [seen[key] for key in keys]


def is_met(sample, answer) -> bool:
    if not sample.events:
        return not answer.tubes
    return bool(answer.tubes and right_for(answer.tubes[0], sample))


def fit(judge, cases):
    for _ in range(ROUNDS):
        judged = [(s, [part for parts in judge.in_turn(own) for part in parts]) for s, own in cases]
        judge = fit_once(judge, judged)
    return judge


def fit_once(judge, cases):
    """Ridge logistic regression of "is right" on the findings, and then the two bounds."""
    parts = [(part, bool(right_for(part.tube, sample))) for sample, own in cases for part in own]
    x = np.array([[getattr(part.findings, name) for name in FITTED] for part, _ in parts])
    mean, deviation, truth = x.mean(0), x.std(0), np.array([is_right for _, is_right in parts])
    x = np.column_stack([(x - mean) / deviation, np.ones(len(x))])
    unfitted = replace(judge, bias=0.0, **dict.fromkeys(FITTED, 0.0))
    offset, weights = np.array([unfitted.logit(part.findings) for part, _ in parts]), 0 * x[0]
    for _ in range(25):
        p = sigmoid(x @ weights + offset)
        curvature = (x.T * p * (1 - p)) @ x + RIDGE * np.eye(len(weights))
        weights -= np.linalg.solve(curvature, x.T @ (p - truth) + RIDGE * weights)
    slopes = weights[:-1] / deviation
    numbers = zip((*FITTED, "bias"), (*slopes, weights[-1] - slopes @ mean), strict=True)
    judge = replace(judge, **{name: round(float(value), 2) for name, value in numbers})

    right, absent = [], []
    for sample, own in cases:
        best = max(own, key=lambda part: judge.logit(part.findings), default=None)
        chance = float(sigmoid(np.array(judge.logit(best.findings)))) if best else 0.0
        if sample.events:
            right.append(chance if best and right_for(best.tube, sample) else 0.0)
        else:
            absent.append(chance)
    return replace(
        judge,
        threshold=choose_threshold(right, absent)["threshold"],
        possible_from=round(float(np.quantile(absent, CLEAR_SHARE)), 2),
    )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
