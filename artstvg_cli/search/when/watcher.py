"""Looks at the motion: a video model sees short clips wherever a cheap sign has proposed a step."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch

from artstvg_cli.core.traits import packed
from artstvg_cli.models.protocols import VideoModel
from artstvg_cli.search.candidate import MIN_CLAIMED_LOGIT
from artstvg_cli.search.crops.cache import CropCache
from artstvg_cli.search.crops.clips import Clip, clip_of, clip_times_s
from artstvg_cli.search.when.actions import ActionHead, features_of
from artstvg_cli.steps.kind import Span, StepPhrases
from artstvg_cli.steps.motion import Motion

_CLIPS_APART = 1.0  # two clips whose directions are this far apart are no longer alike


class ActionModel(NamedTuple):
    video: VideoModel
    head: ActionHead


class Proposed(NamedTuple):
    """Where one step may happen along one stay."""

    step: StepPhrases
    motion: Motion
    spans: list[Span]


@dataclass
class Watcher:
    model: ActionModel
    crops: CropCache

    def warm_up(self) -> None:
        """Load the model before a camera is opened, so that its frames do not pile up meanwhile."""
        video = self.model.video
        video.embed_clips(torch.zeros(1, video.frames, video.side_px, video.side_px, 3).byte())

    def watch(self, proposed: Sequence[Proposed]) -> list[list[Span]]:
        """A span whose frames can no longer be had stays as it was proposed."""
        clips = [[self._clips(one, span) for span in one.spans] for one in proposed]
        every = (clip for by_time in chain.from_iterable(clips) for clip in by_time.values())
        known, watched = self.crops.clip_embeddings(self.model.video, every), []
        for (step, motion, spans), by_span in zip(proposed, clips, strict=True):
            kind = step.kind
            seen = [{t: x for t, x in some.items() if x in known} for some in by_span]
            in_order = [*dict.fromkeys(clip for some in seen for clip in some.values())]
            if not (in_order and kind.action):
                watched.append(spans)
                continue
            features = np.stack([features_of(known[x], motion, x) for x in in_order])
            directions, likeness = self.model.head.directions(features), kind.action.likeness
            named = self.model.head.logits(features, kind.action.names)
            row_of = {clip: row for row, clip in enumerate(in_order)}
            watched.append([])
            for span, some in zip(spans, seen, strict=True):
                if not some:
                    watched[-1].append(span)
                    continue
                times_s, rows = np.array([*some]), [row_of[clip] for clip in some.values()]
                logits = likeness(directions[rows]) if likeness else named[rows]
                for one in kind.watched(span, motion, times_s, logits):
                    direction = directions[rows[np.abs(times_s - one.peak_s).argmin()]]
                    watched[-1].append(one._replace(motion=packed(direction / _CLIPS_APART)))
        return watched

    def _clips(self, proposed: Proposed, span: Span) -> dict[float, Clip]:
        """Return a span's clips by their true middles. Near a visit's end, a clip is moved."""
        (step, motion, _), kind, clips = proposed, proposed.step.kind, {}
        if not kind.action or span.logit < MIN_CLAIMED_LOGIT:
            return {}
        for middle_s in kind.clip_times(span, motion):
            times_s = clip_times_s(motion, middle_s, self.model.video.frames)
            within_s = max(span.start_s, times_s[0]), min(span.end_s, times_s[-1])
            members = motion.members(*within_s, step.reach)
            if members or not kind.reach or kind.reach.is_optional:
                clips[(times_s[0] + times_s[-1]) / 2] = clip_of(
                    motion, times_s, kind.action.view, members
                )
        return clips
