"""The trained part: small networks embed the features as tokens, which the cascade decodes."""

from collections.abc import Mapping, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from artstvg_cli.cascade.config import DecoderConfig, PointerConfig
from artstvg_cli.cascade.heads import PointerHead, mlp
from artstvg_cli.cascade.step import Cascade, Prediction, StreamState, Tokens
from artstvg_cli.query.embedding import PHRASES
from artstvg_cli.search.who import features
from artstvg_cli.search.who.features import DecoderInput


class OpenNetwork(nn.Module):
    """Its heads start at zero, so before training it answers with the training-free prior."""

    def __init__(self, config: DecoderConfig, pointer: PointerConfig) -> None:
        super().__init__()
        width, names = config.width, features.names()
        self.embed_appearance = mlp(len(names["appearance"]), width, width)
        self.embed_motion = mlp(len(names["motion"]), width, width)
        # Each phrase's token also reads the other phrases' matches: the fusion of paper §3.1.
        self.embed_text = mlp(len(PHRASES) * len(names["text"]), width, len(PHRASES) * width)
        self.norm = nn.LayerNorm(width)
        heads = PointerHead(width, pointer), mlp(width, width, 3, zero_init=True)
        self.cascade = Cascade(config, *heads)

    def load(self, weights: Mapping[str, Tensor], trained_on: Mapping[str, Sequence[str]]) -> None:
        """Load weights that were `trained_on` these features. Any other gets zero weight."""
        weights = dict(weights)
        for kind, names in features.names().items():
            key, theirs = f"embed_{kind}.0.weight", list(trained_on[kind])
            padded = F.pad(weights[key].unflatten(1, (-1, len(theirs))), (0, 1))
            columns = [theirs.index(name) if name in theirs else -1 for name in names]
            weights[key] = padded[..., columns].flatten(1)
        self.load_state_dict(weights)

    def step(
        self, x: DecoderInput, state: StreamState | None = None
    ) -> tuple[Prediction, StreamState]:
        text = self.embed_text(x.text.flatten(2)).unflatten(2, (len(PHRASES), -1))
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
