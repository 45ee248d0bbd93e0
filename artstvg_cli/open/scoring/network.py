"""The trained part: evidence → tokens → the cascade."""

from collections.abc import Mapping, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from artstvg_cli.cascade.config import DecoderConfig, PointerConfig
from artstvg_cli.cascade.heads import PointerHead, mlp
from artstvg_cli.cascade.step import Cascade, Prediction, StreamState, Tokens
from artstvg_cli.open.query.embedding import PHRASES
from artstvg_cli.open.scoring import features
from artstvg_cli.open.scoring.features import Evidence


class OpenNetwork(nn.Module):
    """Untrained, its heads are silent and it answers with the training-free prior."""

    def __init__(self, config: DecoderConfig, pointer: PointerConfig) -> None:
        super().__init__()
        width, names = config.width, features.names()
        self.embed_appearance = mlp(len(names["appearance"]), width, width)
        self.embed_motion = mlp(len(names["motion"]), width, width)
        # Each phrase's token also reads the other phrases' matches: the fusion of paper §3.1.
        self.embed_text = mlp(len(PHRASES) * len(names["text"]), width, len(PHRASES) * width)
        self.norm = nn.LayerNorm(width)
        heads = PointerHead(width, pointer), mlp(width, width, 3, silent=True)
        self.cascade = Cascade(config, *heads)

    def load(self, weights: Mapping[str, Tensor], read: Mapping[str, Sequence[str]]) -> None:
        """`weights` were trained to `read` those features. Any other gets zero weight."""
        weights = dict(weights)
        for kind, names in features.names().items():
            key, theirs = f"embed_{kind}.0.weight", list(read[kind])
            padded = F.pad(weights[key].unflatten(1, (-1, len(theirs))), (0, 1))
            columns = [theirs.index(name) if name in theirs else -1 for name in names]
            weights[key] = padded[..., columns].flatten(1)
        self.load_state_dict(weights)

    def step(self, x: Evidence, state: StreamState | None = None) -> tuple[Prediction, StreamState]:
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
