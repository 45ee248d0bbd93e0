"""Getting an answer for every sample: from the model, or from a file of predictions."""

from collections.abc import Callable, Sequence
from pathlib import Path

from artstvg_cli.datasets.manifest import Sample, by_video, read_predictions
from artstvg_cli.errors import ArtstvgError
from artstvg_cli.results import QueryResult
from artstvg_cli.video import probe


def saved_answers(samples: Sequence[Sample], path: Path) -> dict[str, QueryResult]:
    answers = read_predictions(path)
    if missing := [sample.id for sample in samples if sample.id not in answers]:
        raise ArtstvgError(
            f"{path}: no prediction for {len(missing)} of {len(samples)} queries, "
            f"such as {missing[0]!r}"
        )
    return answers


def model_answers(
    samples: Sequence[Sample],
    model: str,
    device: str,
    use_cache: bool,
    on_progress: Callable[[float, float], None],
) -> dict[str, QueryResult]:
    """One pass over each video. Progress is the seconds of video done and due."""
    videos = [(probe(path), group) for path, group in by_video(samples).items()]
    from artstvg_cli.pipeline import Grounder

    grounder = Grounder(model, device, use_cache)
    grounder.prepare(sample.query for sample in samples)
    answers: dict[str, QueryResult] = {}
    done_s, due_s = 0.0, sum(info.header_duration_s or 0 for info, _ in videos)

    def report(time_s: float) -> None:
        on_progress(done_s + time_s, due_s)

    for info, group in videos:
        result = grounder.ground(info, [sample.query for sample in group], report)
        if result.damage:
            raise ArtstvgError(f"{info.path}: a damaged video cannot be scored ({result.damage})")
        answers.update(zip((sample.id for sample in group), result.results, strict=True))
        done_s += result.video.duration
    return answers
