"""What the decoders read of a track, by name. A new feature is one more line in a table.

These are only similarities and geometry, never an embedding. Decoders trained on a few hundred
sentences therefore have no words to memorise, and work for words they have never met. A checkpoint
stores the names, so order is free, and one that lacks a feature gives it zero weight.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor

from artstvg_cli.open.query.embedding import PHRASES, Query
from artstvg_cli.open.scoring import prior
from artstvg_cli.open.scoring.match import MEASURES, OVER_MEAN, PLAIN, Colour, Match, MatchConfig
from artstvg_cli.open.scoring.prior import PriorConfig
from artstvg_cli.open.scoring.relations import RelationConfig
from artstvg_cli.open.scoring.scene import Scene, SceneConfig


@dataclass(frozen=True)
class ScoringConfig:
    scene: SceneConfig = field(default_factory=SceneConfig)
    relations: RelationConfig = field(default_factory=RelationConfig)
    match: MatchConfig = field(default_factory=MatchConfig)
    prior: PriorConfig = field(default_factory=PriorConfig)
    # In logits, the most that the decoders are taken to add to the prior. None decodes every track.
    decoders_reach: float | None = 2.5


class Evidence(NamedTuple):
    """B hypotheses by T frames. The fields mean what those of `Tokens` do, before embedding."""

    appearance: Tensor  # [B, T, R, APPEARANCE]
    motion: Tensor  # [B, T, R, MOTION]
    regions: Tensor  # [B, T, R, 4]
    region_valid: Tensor  # [B, T, R]
    text: Tensor  # [B, T, PHRASES, TEXT]
    inside_prior: Tensor  # [B, T]
    reset: Tensor  # [B, T]


class Feature(NamedTuple):
    """`read` gives [T, H], or with `parts` [T, H, parts]. It is told the prior's fit [T, H]."""

    name: str
    read: Callable[[Scene, Match, Tensor], Tensor]
    parts: Sequence[str] = ()
    is_by_token: bool = False  # it differs by region or by phrase: that axis follows H


_EDGES = "left", "top", "right", "bottom"
_EACH_MATCH = [f"{phrase}.{measure}" for phrase in PHRASES for measure in MEASURES]

# Of each box that a hypothesis may point at.
APPEARANCE = [
    Feature("from_box", lambda s, m, _: s.layout.from_box, (*_EDGES, "iou"), True),
    Feature(
        "from_previous_box", lambda s, m, _: s.layout.from_previous_box, (*_EDGES, "iou"), True
    ),
    Feature("likeness", lambda s, m, _: s.layout.likeness, (), True),
    Feature("is_own", lambda s, m, _: s.layout.is_own, (), True),
    Feature("log_size", lambda s, m, _: s.layout.log_size, ("width", "height")),
    Feature("at_edge", lambda s, m, _: s.layout.at_edge, _EDGES),
    Feature("objectness", lambda s, m, _: s.layout.objectness),
    Feature("moverness", lambda s, m, _: s.layout.moverness),
    Feature("change", lambda s, m, _: s.window.change),
    Feature("seen", lambda s, m, _: s.window.seen),
    Feature("detected", lambda s, m, _: m.squash(m.detected).flatten(2), _EACH_MATCH),
]
# Of the same boxes. The one that is chosen brings its own match, as well as its movement.
MOTION = [
    Feature("speed", lambda s, m, _: s.layout.speed),
    Feature("change", lambda s, m, _: s.window.change),
    Feature("on_spot", lambda s, m, _: s.layout.on_spot),
    Feature("reshaping", lambda s, m, _: s.layout.reshaping),
    Feature("link_cost", lambda s, m, _: s.layout.link_cost),
    Feature("log_extent", lambda s, m, _: s.layout.log_extent),
    Feature("objectness", lambda s, m, _: s.layout.objectness),
    Feature("moverness", lambda s, m, _: s.layout.moverness),
    Feature("seen", lambda s, m, _: s.window.seen),
    Feature("is_new", lambda s, m, _: s.window.is_new),
    Feature("has_clip", lambda s, m, _: s.clip.taken),
    Feature("clip", lambda s, m, _: m.squash(m.clip).flatten(2), _EACH_MATCH),
    Feature("detected", lambda s, m, _: m.squash(m.detected[..., PLAIN]), PHRASES),
    Feature("beside", lambda s, m, _: m.beside),
    Feature("is_brief", lambda s, m, fit: torch.full_like(fit, m.phrases.is_brief)),
]
# Of each of the query's phrases, on the hypothesis's own box.
TEXT = [
    Feature("detected", lambda s, m, _: m.squash(m.detected), MEASURES, True),
    Feature("look", lambda s, m, _: m.squash(m.look), MEASURES, True),
    Feature("clip", lambda s, m, _: m.squash(m.clip), MEASURES, True),
    Feature("detected_lead", lambda s, m, _: m.squash(m.lead(m.detected[..., PLAIN])), (), True),
    Feature("look_lead", lambda s, m, _: m.squash(m.lead(m.look[..., OVER_MEAN])), (), True),
    Feature("clip_lead", lambda s, m, _: m.squash(m.lead(m.clip[..., OVER_MEAN])), (), True),
    Feature("seen", lambda s, m, _: s.window.seen),
    Feature("side", lambda s, m, _: m.side),
    Feature("colour", lambda s, m, _: torch.stack(m.colour, -1), Colour._fields),
    Feature("beside", lambda s, m, _: m.beside),
    Feature("is_brief", lambda s, m, fit: torch.full_like(fit, m.phrases.is_brief)),
    Feature("is_bare", lambda s, m, fit: torch.full_like(fit, m.phrases.is_bare)),
    Feature("outsized", lambda s, m, fit: s.rivals.outsized(fit)),
    Feature("fit_lead", lambda s, m, fit: m.lead(fit[..., None])[..., 0]),
    Feature("has_look", lambda s, m, _: s.look.taken),
    Feature("has_clip", lambda s, m, _: s.clip.taken),
]


def names() -> dict[str, list[str]]:
    """Each table's columns, in order."""
    return {
        kind: [f"{f.name}.{part}".rstrip(".") for f in table for part in f.parts or [""]]
        for kind, table in (("appearance", APPEARANCE), ("motion", MOTION), ("text", TEXT))
    }


def evidence(scene: Scene, query: Query, config: ScoringConfig) -> Evidence:
    match = Match(scene, query, config.match)
    return evidence_of(match, prior.fit(match, config.prior), config)


def evidence_of(match: Match, fit: Tensor, config: ScoringConfig) -> Evidence:
    scene, layout = match.scene, match.scene.layout

    def read(table: Sequence[Feature], to_tokens: Callable[[Tensor], Tensor]) -> Tensor:
        values = ((f, f.read(scene, match, fit).float()) for f in table)
        columns = ((f, x if f.parts else x[..., None]) for f, x in values)
        return torch.cat([x if f.is_by_token else to_tokens(x) for f, x in columns], -1)

    by_frame = Evidence(
        appearance=read(APPEARANCE, layout.of_regions),
        motion=read(MOTION, layout.of_regions),
        regions=layout.regions,
        region_valid=layout.valid,
        text=read(TEXT, lambda x: x[:, :, None].expand(-1, -1, len(PHRASES), -1)),
        inside_prior=fit - prior.lost_to_rivals(match, fit, config.prior),
        reset=scene.window.is_new,
    )
    return Evidence(*(x.transpose(0, 1) for x in by_frame))
