"""The second look's two models, on crops of one video. Each crop and question is run only once."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import torch

from artstvg_cli.open.backbones.crops import AppearanceModel
from artstvg_cli.open.backbones.pictures import Picture
from artstvg_cli.open.look.frames import Recall
from artstvg_cli.open.look.verifier import Verifier
from artstvg_cli.open.look.views import View
from artstvg_cli.runtime.notes import Notes, Values

Question = tuple[View, str]  # whether it shows this
OnProgress = Callable[[str, int, int], None]  # told what is counted, and how many are done and due


@dataclass
class Eyes:
    """Each runs alone, so no answer depends on what else was asked. A lost frame gets none."""

    appearance: Callable[[], AppearanceModel]  # loaded on first need
    verifier: Verifier
    recall: Recall
    notes: Notes

    def embeddings(self, views: Iterable[View], on_progress: OnProgress) -> dict[View, Values]:
        def work(new: list[View]) -> Iterator[tuple[View, Values]]:
            model = self.appearance()
            on_progress("crops", 0, len(new))
            for done, (view, crop) in enumerate(self._crops(new, model.side_px), 1):
                yield view, model(torch.from_numpy(crop)[None])[0].numpy()
                on_progress("crops", done, len(new))

        return self.notes.through(views, work)

    def verdicts(
        self, questions: Iterable[Question], on_progress: OnProgress
    ) -> dict[Question, Values]:
        def work(new: list[Question]) -> Iterator[tuple[Question, Values]]:
            claims: dict[View, list[str]] = defaultdict(list)
            for view, claim in new:
                claims[view].append(claim)
            on_progress("questions", done := 0, len(new))
            for view, crop in self._crops(claims, self.verifier.config.side_px):
                answers = self.verifier.ask(crop, claims[view])
                for claim, logit in zip(claims[view], answers, strict=True):
                    yield (view, claim), np.array([logit], np.float32)
                    on_progress("questions", done := done + 1, len(new))

        return self.notes.through(questions, work)

    def _crops(self, views: Iterable[View], side_px: int) -> Iterator[tuple[View, Picture]]:
        """In one pass, holding one frame at a time."""
        by_time: dict[float, list[View]] = defaultdict(list)
        for view in views:
            by_time[view.time_s].append(view)
        for frame in self.recall.at(by_time.keys()):
            yield from ((view, view.cut(frame.rgb, side_px)) for view in by_time[frame.time_s])
