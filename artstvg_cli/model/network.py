"""The trainable part of the `open` preset: evidence → tokens → the cascade."""

import torch
from torch import nn

from artstvg_cli.model.config import DecoderConfig
from artstvg_cli.model.encoders import evidence
from artstvg_cli.model.encoders.evidence import Evidence
from artstvg_cli.model.heads import PointerHead, mlp
from artstvg_cli.model.step import Cascade, Prediction, StreamState, Tokens


class OpenNetwork(nn.Module):
    """Untrained, its heads are silent and it answers with the training-free prior."""

    def __init__(self, config: DecoderConfig) -> None:
        super().__init__()
        width = config.width
        self.embed_appearance = mlp(evidence.APPEARANCE_FEATURES, width, width)
        self.embed_motion = mlp(evidence.MOTION_FEATURES, width, width)
        # Each phrase's token also reads the other phrases' matches: the fusion of paper §3.1.
        self.embed_text = mlp(
            evidence.PHRASES * evidence.TEXT_FEATURES, width, evidence.PHRASES * width
        )
        self.norm = nn.LayerNorm(width)
        self.cascade = Cascade(config, PointerHead(width), mlp(width, width, 3, silent=True))

    def step(self, x: Evidence, state: StreamState | None = None) -> tuple[Prediction, StreamState]:
        text = self.embed_text(x.text.flatten(2)).unflatten(2, (evidence.PHRASES, -1))
        tokens = Tokens(
            appearance=self.norm(self.embed_appearance(x.appearance)),
            motion=self.norm(self.embed_motion(x.motion)),
            regions=x.regions,
            region_valid=x.region_valid,
            text=self.norm(text),
            text_valid=torch.ones_like(text[..., 0], dtype=torch.bool),
            inside_prior=x.inside_prior,
            reset=x.reset,
        )
        return self.cascade.step(tokens, state)
