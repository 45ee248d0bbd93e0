"""False alarms by the hour, which say what a search of long footage costs the one who reads it."""

from collections.abc import Sequence

from artstvg_cli.core.results import QueryResult, Tube
from artstvg_cli.datasets.manifest import Predictions
from artstvg_cli.datasets.samples import Sample, by_input
from artstvg_cli.errors import UnreadableError
from artstvg_cli.video import probe

_NEAR_S = 1.0  # a hit that comes this near an event is no false alarm, however wrong it is


def false_alarms(sample: Sample, answer: QueryResult) -> list[Tube]:
    return [
        hit
        for hit in answer.tubes
        if not any(max(x.start - hit.end, hit.start - x.end) <= _NEAR_S for x in sample.events)
    ]


def false_alarm_figures(
    samples: Sequence[Sample], predictions: Predictions
) -> dict[str, float | None]:
    """The rate is None if a video's length is unknown, as when saved answers come without it."""
    answers = {key: one for key, one in predictions.items() if isinstance(one, QueryResult)}
    samples = [sample for sample in samples if sample.id in answers]
    count = sum(len(false_alarms(sample, answers[sample.id])) for sample in samples)
    searched_s = 0.0
    for group in by_input(samples):
        if not (length_s := _length_s(group[0])):
            return {"false_alarms": count, "false_alarms_per_hour": None}
        searched_s += len(group) * length_s
    return {"false_alarms": count, "false_alarms_per_hour": round(3600 * count / searched_s, 2)}


def _length_s(sample: Sample) -> float | None:
    try:
        duration_s = probe(sample.video).header_duration_s
    except UnreadableError:
        return None
    return duration_s and min(duration_s, sample.span_s[1]) - sample.span_s[0]
