"""Fit verification's numbers, and give their figures by cross-validation over scenes.

usage: python -m artstvg_cli.training.calibration MANIFEST... [-o CHECKPOINT]
           [--actions EVENTS.jsonl CROWDS.jsonl...]

Each scene is scored with numbers that were fitted on all the others. Videos whose names differ only
in a final "-N" are one scene. CHECKPOINT is the shipped model with the numbers fitted on them all.
`--actions` names what the action head was trained on. A scene that is among its videos is then
searched with a head that was trained without it.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from artstvg_cli.datasets.manifest import Predictions, read_manifest
from artstvg_cli.datasets.samples import Sample
from artstvg_cli.evaluation.false_alarms import false_alarm_figures
from artstvg_cli.evaluation.metrics import fault_of, score
from artstvg_cli.search.checkpoint import load_checkpoint, save_checkpoint
from artstvg_cli.search.whether.calibration import VerificationCalibration
from artstvg_cli.session import Session
from artstvg_cli.training.actions.examples import examples_from
from artstvg_cli.training.calibration.cases import Case, cases_of, held_out_cases, scene_of
from artstvg_cli.training.calibration.fit import fit

_MEASURES = (
    "answered", "hit_f1", "idf1", "m_tIoU", "m_vIoU", "listed", "clear", "calibration_error",
    "false_alarms", "false_alarms_per_hour",
)  # fmt: skip


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("manifests", nargs="+", type=Path)
    parser.add_argument("--actions", nargs="+", type=Path)
    parser.add_argument("-o", "--output", type=Path)
    options, checkpoint = parser.parse_args(), load_checkpoint("open")
    verification = checkpoint.config.verification
    assert verification
    shipped = verification.calibration
    sets = {path.stem: read_manifest(path) for path in options.manifests}
    every = [sample for some in sets.values() for sample in some]
    examples = examples_from(options.actions[0], options.actions[1:]) if options.actions else None
    with Session() as session:
        grounder = session.open_grounder
        cases = held_out_cases(grounder, every, examples) if examples else cases_of(grounder, every)

    held_out = cross_validated(shipped, cases)
    fitted = fit(shipped, cases)
    on_all: Predictions = {case.sample.id: case.answer(fitted) for case in cases}
    for name, samples in sets.items():
        print(f"{name}, fitted on all: {_figures(samples, on_all)}")
        print(f"{name}, cross-validated: {_figures(samples, held_out)}")
        for kind in sorted({sample.kind for sample in samples if sample.kind}):
            print(f"  {kind}: {_met([x for x in samples if x.kind == kind], held_out)}")
    print(fitted)
    if options.output:
        config = replace(checkpoint.config, verification=replace(verification, calibration=fitted))
        save_checkpoint(replace(checkpoint, config=config), options.output)


def cross_validated(start: VerificationCalibration, cases: Sequence[Case]) -> Predictions:
    scene = {case.sample.id: scene_of(case.sample.video) for case in cases}
    without = {
        x: fit(start, [y for y in cases if scene[y.sample.id] != x]) for x in {*scene.values()}
    }
    return {case.sample.id: case.answer(without[scene[case.sample.id]]) for case in cases}


def _figures(samples: Sequence[Sample], answers: Predictions) -> str:
    figures: dict[str, Any] = score(samples, answers) | false_alarm_figures(samples, answers)
    said = []
    for name in (name for name in _MEASURES if figures[name] is not None):
        bounds = figures.get(f"{name}_interval")
        interval = f" ({bounds[0]:.0f} to {bounds[1]:.0f})" if bounds else ""
        said.append(f"{name} {figures[name]:.0f}{interval}")
    return ", ".join(said)


def _met(samples: Sequence[Sample], answers: Predictions) -> str:
    def share(some: Sequence[Sample]) -> str:
        pairs = ((sample, answers[sample.id]) for sample in some)
        met = sum(not (isinstance(x, str) or fault_of(sample, x)) for sample, x in pairs)
        return f"{met} of {len(some)}"

    present, absent = ([x for x in samples if bool(x.events) == y] for y in (True, False))
    return f"found rightly {share(present)}, refused rightly {share(absent)}"


if __name__ == "__main__":
    main()
