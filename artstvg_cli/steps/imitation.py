"""A movement that no word names: it is whatever an example shows."""

from dataclasses import dataclass

import numpy as np

from artstvg_cli.core.arrays import Array, moving_max, moving_mean
from artstvg_cli.core.pace import frames_in
from artstvg_cli.steps.families.together import Meeting, strides_in
from artstvg_cli.steps.kind import CLIP_S, Carried, Claim, Looks, Span, StepPhrases
from artstvg_cli.steps.motion import STATE_FPS, Motion
from artstvg_cli.steps.rule import States

_REACH_FRAMES = frames_in(CLIP_S / 2, STATE_FPS)
# A stay is worth a clip where its box does about what an example's does.
_SPEED_FACTOR, _SPEED_SLACK_SIZES_PER_S = 2.5, 0.35
_DROP_SHARE, _DROP_SLACK_LENGTHS = 0.5, 0.1


def outline(motion: Motion) -> Array:
    """[T, 2]: how fast the box goes, and how far it sinks or rises, in a clip around each frame."""
    drop = moving_max(motion.low, _REACH_FRAMES) + moving_max(-motion.low, _REACH_FRAMES)
    return np.column_stack([moving_mean(motion.speed, _REACH_FRAMES), drop])


@dataclass(frozen=True)
class Imitation(Meeting):
    """As for a meeting, the clips say what is done. Only its cheap sign differs."""

    outlines: tuple[tuple[float, ...], ...] = ()  # each example's `outline`, where it happens

    def states(self, step: StepPhrases, motion: Motion, looks: Looks) -> States:
        speed, drop = outline(motion).T[..., None]  # [T, 1] each
        its_speed, its_drop = np.array(self.outlines).T  # [E] each
        slower, faster = np.minimum(speed, its_speed), np.maximum(speed, its_speed)
        is_alike = faster <= _SPEED_FACTOR * slower + _SPEED_SLACK_SIZES_PER_S
        is_alike &= drop >= _DROP_SHARE * its_drop - _DROP_SLACK_LENGTHS
        stirs = moving_max(motion.active, _REACH_FRAMES)
        possible = is_alike.any(1) * stirs * motion.is_there
        return States(0 * possible, 0 * possible, 0 * possible, possible)

    def clip_times(self, span: Span, motion: Motion) -> list[float]:
        return strides_in(span)

    def checks(
        self, step: StepPhrases, span: Span, states: States, motion: Motion
    ) -> list[Claim | Carried]:
        return []
