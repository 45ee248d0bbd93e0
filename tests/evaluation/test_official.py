import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import result_for, tube

from artstvg_cli.datasets.samples import Dataset, FrameLabels, Sample
from artstvg_cli.evaluation.official import read_submission, to_submission
from artstvg_cli.evaluation.report import report
from artstvg_cli.evaluation.run import Journal, model_answers
from artstvg_cli.runtime.distributed import SINGLE_PROCESS

BOX, HALF = [0, 0, 10, 10], [0, 0, 10, 5]


def labelled(key, first, last, rate=29.95, video="v.mp4", size_px=(320, 240)):
    """Frames count from 1, and the last is included."""
    boxes = np.array([BOX] * (last - first + 1), np.float32)
    labels = FrameLabels(rate, size_px, range(first - 1, last), boxes)
    return Sample(key, Path(video), "a thing", (labels.event,), labels)


@pytest.mark.parametrize(
    ("truth", "guess", "box", "expected"),
    [
        ((11, 20), (11, 20), BOX, [100, 100, 100, 100]),
        ((11, 20), (16, 25), BOX, [33.33, 33.33, 100, 0]),
        ((11, 20), (11, 20), HALF, [100, 50, 100, 0]),
        ((11, 20), (20, 29), BOX, [5.26, 5.26, 0, 0]),
        ((101, 340), (161, 400), HALF, [60, 30, 0, 0]),
    ],
)
def test_the_official_evaluators_values(tmp_path, truth, guess, box, expected):
    frames = {str(frame): box for frame in range(guess[0], guess[1] + 1)}
    submission = {"clip": {"st_frame": guess[0], "ed_frame": guess[1], "bbox": frames}}
    (tmp_path / "s.json").write_text(json.dumps(submission))
    samples = [labelled("clip", *truth)]
    answers = read_submission(tmp_path / "s.json", samples)
    figures = report(Dataset("set", samples), answers)
    assert [figures[name] for name in ("m_tIoU", "m_vIoU", "vIoU@0.3", "vIoU@0.5")] == expected
    assert to_submission(samples, answers) == submission


class Fixed:
    """Answers 1 to 2 s, and stops the run at its `fails_at`-th video."""

    def __init__(self, fails_at=None):
        self.calls, self.fails_at = 0, fails_at

    def prepare(self, queries):
        pass

    def search(self, footage, request):
        self.calls += 1
        if self.calls == self.fails_at:
            raise KeyboardInterrupt
        return result_for(footage.info.path, tube(1, 2, BOX))


def test_unreadable_items_are_named_and_not_scored(numbered, tmp_path):
    samples = [
        labelled("good", 26, 50, 25, numbered),
        labelled("gone", 26, 50, 25, tmp_path / "gone.mp4"),
        replace(labelled("short", 226, 250, 25, numbered), span_s=(0, 20)),
    ]
    dataset = Dataset("set", samples, unreadable={"blank": "it has no boxes"})
    figures = report(dataset, model_answers(samples, Fixed(), SINGLE_PROCESS))
    assert (figures["m_vIoU"], figures["queries"]) == (100, 1)
    assert list(figures["unreadable"]) == ["blank", "gone", "short"]


def test_a_resized_copy_is_scored_at_the_size_that_was_labelled(numbered):
    sample = labelled("a", 26, 50, 25, numbered, size_px=(640, 240))
    assert model_answers([sample], Fixed(), SINGLE_PROCESS)["a"].tubes[0].boxes[0].box == (
        0,
        0,
        20,
        10,
    )


def test_a_stopped_evaluation_resumes(numbered, tmp_path):
    samples = [replace(labelled(f"{n}", 26, 50, 25, numbered), span_s=(0, 3 + n)) for n in range(4)]
    with pytest.raises(KeyboardInterrupt):
        model_answers(samples, Fixed(fails_at=4), SINGLE_PROCESS, Journal(tmp_path, "model a"))
    for key, calls in [("model a", 1), ("model b", 4)]:
        session = Fixed()
        answers = model_answers(samples, session, SINGLE_PROCESS, Journal(tmp_path, key))
        assert (session.calls, answers) == (calls, model_answers(samples, Fixed(), SINGLE_PROCESS))
