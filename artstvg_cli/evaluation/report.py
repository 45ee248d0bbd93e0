"""All that `eval` says of a data set: the scores, what they are scores of, and what is missing."""

from typing import Any

from artstvg_cli.datasets.manifest import Predictions
from artstvg_cli.datasets.samples import Dataset
from artstvg_cli.errors import ArtstvgError
from artstvg_cli.evaluation.false_alarms import false_alarm_figures
from artstvg_cli.evaluation.metrics import HEADLINE, fault_of, score
from artstvg_cli.evaluation.published import PUBLISHED


def report(dataset: Dataset, predictions: Predictions) -> dict[str, Any]:
    unreadable = {key: reason for key, reason in predictions.items() if isinstance(reason, str)}
    if len(unreadable) == len(predictions):
        raise ArtstvgError(f"no video of {dataset.name} is readable: {min(unreadable.values())}")
    kinds = sorted({sample.kind for sample in dataset.samples if sample.kind})
    published = PUBLISHED.get(dataset.name, {}) if dataset.split == "val" else {}
    return score(dataset.samples, predictions) | {
        **false_alarm_figures(dataset.samples, predictions),
        "kinds": {
            kind: score([s for s in dataset.samples if s.kind == kind], predictions)
            for kind in kinds
        },
        "wrong": [
            {"id": sample.id, "query": sample.query, "fault": fault}
            for sample in dataset.samples
            if not isinstance(answer := predictions[sample.id], str)
            and (fault := fault_of(sample, answer))
        ],
        "dataset": dataset.name,
        "split": dataset.split,
        "sha256": dataset.sha256,
        "warnings": _shared_warnings(predictions),
        "note": dataset.note,
        "unreadable": dataset.unreadable | unreadable,
        "published": {
            name: dict(zip(HEADLINE, row, strict=True)) for name, row in published.items()
        },
    }


def _shared_warnings(predictions: Predictions) -> list[str]:
    """Return the warnings that every answer has, since those apply to the figures too."""
    warnings = [set(one.warnings) for one in predictions.values() if not isinstance(one, str)]
    return sorted(set.intersection(*warnings))
