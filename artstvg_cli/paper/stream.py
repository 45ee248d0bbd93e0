"""Running the paper's network over a stream, in steps of one shape that can be compiled."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils._pytree import tree_map_only

from artstvg_cli.cascade.step import StreamState
from artstvg_cli.core.arrays import Picture
from artstvg_cli.models.images import upload
from artstvg_cli.paper.backbones import PAD_ID
from artstvg_cli.paper.network import PaperNetwork
from artstvg_cli.runtime.batches import AdaptiveBatcher, padded
from artstvg_cli.runtime.device import Runtime


class Compiled:
    """`function` as one graph, replayed as a CUDA graph on a GPU; or as it is, if that fails."""

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        self._eager = function
        options = options or {"mode": "reduce-overhead"}
        self._fast = torch.compile(function, fullgraph=True, dynamic=False, **options)

    def __call__(self, *arguments: Any) -> Any:
        if self._fast is not self._eager:
            try:
                torch.compiler.cudagraph_mark_step_begin()
                # The next replay writes over these outputs, and other strides would recompile.
                copy = partial(torch.clone, memory_format=torch.contiguous_format)
                return tree_map_only(Tensor, copy, self._fast(*arguments))
            except torch.OutOfMemoryError:
                raise
            except Exception as error:  # a compiler, a driver or a capture can fail in any way
                logging.getLogger("artstvg").warning(
                    "compiling failed (%s); going on without it", type(error).__name__
                )
                self._fast = self._eager
        return self._eager(*arguments)


class PaperStream:
    """One video's frames, for some sentences. The encoder reads no memory, so it takes a batch of
    frames at once; the decoders' masks keep them in order.
    """

    def __init__(
        self,
        network: PaperNetwork,
        runtime: Runtime,
        sentences: Sequence[Tensor],
        batch_frames: int,
        compiled: tuple[Compiled, Compiled] | None = None,
    ) -> None:
        """`sentences` are token ids [1, N]. `compiled` stands in for `encode_frames` and `step`."""
        self.runtime, self.batcher = runtime, AdaptiveBatcher(batch_frames)
        self._is_fixed = compiled is not None
        self._encode_frames: Callable[..., Any] = compiled[0] if compiled else network.encode_frames
        self._step: Callable[..., Any] = compiled[1] if compiled else network.step
        if compiled:
            length = network.config.text.tokens
            sentences = [F.pad(ids, (0, length - ids.shape[1]), value=PAD_ID) for ids in sentences]
        with torch.no_grad(), runtime.autocast():
            self._words = [network.encode_text(ids.to(runtime.device)) for ids in sentences]
        self._states = [network.cascade.empty_state(1, runtime.device) for _ in sentences]
        self._before: Picture | None = None

    def add(self, pictures: Sequence[Picture]) -> list[Tensor]:
        """For each picture, every sentence's box and timing [B, 7], still on the device.

        Only the last call may bring other than a whole number of batches.
        """
        return self.batcher.run(self._advance, pictures)

    @torch.no_grad()
    def _advance(self, pictures: Sequence[Picture]) -> Tensor:
        before = pictures[0] if self._before is None else self._before
        batch = padded(pictures, self.batcher.size) if self._is_fixed else pictures
        rgb = upload([before, *batch], self.runtime.device)
        rows: list[Tensor] = []
        states: list[StreamState] = []
        with self.runtime.autocast():
            maps = self._encode_frames(rgb)
            for words, state in zip(self._words, self._states, strict=True):
                prediction, after = self._step(maps, words, state)
                rows.append(torch.cat([prediction.box, prediction.timing], -1)[0])
                states.append(after)
        self._states, self._before = states, pictures[-1]
        return torch.stack(rows, 1)[: len(pictures)]
