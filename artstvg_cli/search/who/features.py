"""What the decoders read of a visit, by name. A new feature is one more line in a table.

These are only similarities and geometry, never an embedding. Decoders trained on a few hundred
sentences therefore have no words to memorise, and work for words they have never met. A checkpoint
stores the names, so they never change, but their order is free. A checkpoint that lacks a feature
gives it zero weight. In those names, a "look" is a crop and "moverness" is the mover score.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor

from artstvg_cli.index.window import View
from artstvg_cli.query.embedding import PHRASES
from artstvg_cli.search.who.match import MEASURES, OVER_MEAN, PLAIN, Colour, Match, MatchConfig
from artstvg_cli.search.who.prior import PriorConfig
from artstvg_cli.search.who.relations import RelationConfig
from artstvg_cli.search.who.scene import Scene, SceneConfig


@dataclass(frozen=True)
class ScoringConfig:
    scene: SceneConfig = field(default_factory=SceneConfig)
    relations: RelationConfig = field(default_factory=RelationConfig)
    match: MatchConfig = field(default_factory=MatchConfig)
    prior: PriorConfig = field(default_factory=PriorConfig)
    # In logits, the most that the decoders are taken to add to the prior.
    decoders_reach: float = 2.5


class DecoderInput(NamedTuple):
    """The features of B hypotheses in T frames. Embedded, each field becomes that of `Tokens`."""

    appearance: Tensor  # [B, T, R, APPEARANCE]
    motion: Tensor  # [B, T, R, MOTION]
    regions: Tensor  # [B, T, R, 4]
    region_valid: Tensor  # [B, T, R]
    text: Tensor  # [B, T, PHRASES, TEXT]
    inside_prior: Tensor  # [B, T]
    reset: Tensor  # [B, T]


class Feature(NamedTuple):
    """`read` takes the scene, the match and the prior's fit [T, H].

    It returns [T, H], or [T, H, parts] if the feature has `parts`.
    """

    name: str
    read: Callable[[Scene, Match, Tensor], Tensor]
    parts: Sequence[str] = ()
    is_by_token: bool = False  # it has one more axis after H, of regions or of phrases


_EDGES = "left", "top", "right", "bottom"
_EACH_MATCH = [f"{phrase}.{measure}" for phrase in PHRASES for measure in MEASURES]

# The spatial decoder's features, for each box that a hypothesis may point at.
APPEARANCE = [
    Feature("from_box", lambda s, m, _: s.layout.from_box, (*_EDGES, "iou"), True),
    Feature(
        "from_previous_box", lambda s, m, _: s.layout.from_previous_box, (*_EDGES, "iou"), True
    ),
    Feature("likeness", lambda s, m, _: s.layout.similarity, (), True),
    Feature("is_own", lambda s, m, _: s.layout.is_own, (), True),
    Feature("log_size", lambda s, m, _: s.layout.log_size, ("width", "height")),
    Feature("at_edge", lambda s, m, _: s.layout.at_edge, _EDGES),
    Feature("objectness", lambda s, m, _: s.layout.objectness),
    Feature("moverness", lambda s, m, _: s.layout.mover_score),
    Feature("change", lambda s, m, _: s.window.change),
    Feature("seen", lambda s, m, _: s.window.seen),
    Feature("detected", lambda s, m, _: m.squash(m.detected).flatten(2), _EACH_MATCH),
]
# The temporal decoder's, for the same boxes. It reads those of the box that was chosen.
MOTION = [
    Feature("speed", lambda s, m, _: s.layout.speed),
    Feature("change", lambda s, m, _: s.window.change),
    Feature("on_spot", lambda s, m, _: s.layout.on_spot),
    Feature("reshaping", lambda s, m, _: s.layout.reshaping),
    Feature("is_hidden", lambda s, m, _: s.window.view == View.HIDDEN),
    Feature("log_extent", lambda s, m, _: s.layout.log_extent),
    Feature("objectness", lambda s, m, _: s.layout.objectness),
    Feature("moverness", lambda s, m, _: s.layout.mover_score),
    Feature("seen", lambda s, m, _: s.window.seen),
    Feature("is_new", lambda s, m, _: s.window.is_new),
    Feature("detected", lambda s, m, _: m.squash(m.detected[..., PLAIN]), PHRASES),
    Feature("beside", lambda s, m, _: m.beside),
    Feature("is_brief", lambda s, m, fit: torch.full_like(fit, m.phrases.is_brief)),
]
# Both decoders', for each of the query's phrases, measured on the hypothesis's own box.
TEXT = [
    Feature("detected", lambda s, m, _: m.squash(m.detected), MEASURES, True),
    Feature("look", lambda s, m, _: m.squash(m.crop), MEASURES, True),
    Feature("detected_lead", lambda s, m, _: m.squash(m.lead(m.detected[..., PLAIN])), (), True),
    Feature("look_lead", lambda s, m, _: m.squash(m.lead(m.crop[..., OVER_MEAN])), (), True),
    Feature("seen", lambda s, m, _: s.window.seen),
    Feature("side", lambda s, m, _: m.side),
    Feature("colour", lambda s, m, _: torch.stack(m.colour, -1), Colour._fields),
    Feature("beside", lambda s, m, _: m.beside),
    Feature("is_brief", lambda s, m, fit: torch.full_like(fit, m.phrases.is_brief)),
    Feature("is_bare", lambda s, m, fit: torch.full_like(fit, m.phrases.is_bare)),
    Feature("outsized", lambda s, m, fit: s.relations.outsized(fit)),
    Feature("fit_lead", lambda s, m, fit: m.lead(fit[..., None])[..., 0]),
    Feature("has_look", lambda s, m, _: s.crop.exists),
]


def names() -> dict[str, list[str]]:
    """Return the names of each table's columns, in order."""
    return {
        kind: [f"{f.name}.{part}".rstrip(".") for f in table for part in f.parts or [""]]
        for kind, table in (("appearance", APPEARANCE), ("motion", MOTION), ("text", TEXT))
    }


def decoder_input(match: Match, fit: Tensor, inside: Tensor) -> DecoderInput:
    """Both [T, H] are the prior's: `fit` before other boxes count, and `inside` after."""
    scene, layout = match.scene, match.scene.layout

    def read(table: Sequence[Feature], to_tokens: Callable[[Tensor], Tensor]) -> Tensor:
        values = ((f, f.read(scene, match, fit).float()) for f in table)
        columns = ((f, x if f.parts else x[..., None]) for f, x in values)
        return torch.cat([x if f.is_by_token else to_tokens(x) for f, x in columns], -1)

    by_frame = DecoderInput(
        appearance=read(APPEARANCE, layout.of_regions),
        motion=read(MOTION, layout.of_regions),
        regions=layout.regions,
        region_valid=layout.valid,
        text=read(TEXT, lambda x: x[:, :, None].expand(-1, -1, len(PHRASES), -1)),
        inside_prior=inside,
        reset=scene.window.is_new,
    )
    return DecoderInput(*(x.transpose(0, 1) for x in by_frame))
