"""The `paper` preset on a video: a box for every frame, and the one most likely span."""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from itertools import chain, islice

import numpy as np
import torch

from artstvg_cli.core.listener import Listener
from artstvg_cli.core.request import Request
from artstvg_cli.core.results import QueryResult
from artstvg_cli.core.tubes import parts_in_zones
from artstvg_cli.core.zones import Zones
from artstvg_cli.errors import NotANumberError, UsageError
from artstvg_cli.paper.checkpoint import PaperModel
from artstvg_cli.paper.network import token_ids
from artstvg_cli.paper.span import most_likely_answer
from artstvg_cli.paper.stream import Compiled, PaperStream
from artstvg_cli.runtime.device import Runtime
from artstvg_cli.video import Footage, Recording

_BATCH_PIXELS = {"cpu": 1 << 20, "mps": 1 << 21, "cuda": 5 << 20}
_MAX_BATCH_FRAMES = 64
_COMPILE_FROM_S = 1800  # on a shorter video, compiling takes longer than it saves


class PaperGrounder:
    def __init__(self, model: PaperModel, runtime: Runtime) -> None:
        self.network, self.tokenizer = model.network.to(runtime.device), model.tokenizer
        self.runtime = runtime
        self._compiled: tuple[Compiled, Compiled] | None = None

    def prepare(self, texts: Iterable[str]) -> None:
        """There is nothing to do: each search encodes its sentences itself."""

    def answer(
        self, recording: Recording, request: Request, listener: Listener
    ) -> list[list[QueryResult]]:
        """The paper's model finds one span in one video, so it is given each file alone."""
        (footage,) = recording.files
        if request.examples or request.actions:
            raise UsageError("the paper's model takes sentences, and no examples")
        config = self.network.config
        rows: list[torch.Tensor] = []  # [T, queries, 7] box and timing
        times_s: list[float] = []
        with closing(footage.frames(config.fps, config.longer_side_px)) as frames:
            first = next(frames)
            stream = self._stream(footage, request, first.rgb[..., 0].size)
            rest = chain([first], frames)
            while batch := list(islice(rest, stream.batcher.size)):
                rows.append(torch.stack(stream.add([frame.rgb for frame in batch])).cpu())
                if rows[-1].isnan().any():
                    raise NotANumberError("the paper's model")
                times_s += [frame.time_s for frame in batch]
                listener.on_progress(times_s[-1])
        if request.threshold is not None:
            config = replace(config, threshold=request.threshold)
        by_query = torch.cat(rows).transpose(0, 1).double().numpy()
        shape = np.array(times_s), footage.coverage.end_s, footage.size_px
        answers = [
            most_likely_answer(query, outputs, *shape, config, footage.sampling(config.fps))
            for query, outputs in zip(request.queries, by_query, strict=True)
        ]
        answers = [_in_zones(answer, request.zones, footage.size_px) for answer in answers]
        for answer in answers:
            for tube in answer.tubes:
                listener.on_hit(answer.query, tube)
        recording.add(footage.coverage)
        return [[answer] for answer in answers]

    def _stream(self, footage: Footage, request: Request, pixels: int) -> PaperStream:
        network, device = self.network, self.runtime.device.type
        config = network.config
        sentences = [token_ids(self.tokenizer, [q], config.text.tokens) for q in request.queries]
        # A power of two, so that halving it after running out of memory leaves whole batches.
        fitting = min(max(1, _BATCH_PIXELS[device] // pixels), _MAX_BATCH_FRAMES)
        length_s = (footage.due_s or 0) - footage.span_s[0]
        memory_grows = "all" in (config.decoder.spatial_memory, config.decoder.temporal_memory)
        compiled = None
        if device == "cuda" and length_s >= _COMPILE_FROM_S and not memory_grows:
            compiled = self._compiled or (Compiled(network.encode_frames), Compiled(network.step))
            self._compiled = compiled
        return PaperStream(
            network, self.runtime, sentences, 1 << fitting.bit_length() - 1, compiled
        )


def _in_zones(answer: QueryResult, zones: Zones, size_px: tuple[int, int]) -> QueryResult:
    parts = parts_in_zones(answer.top, zones, size_px) if answer.top else []
    if answer.tubes:
        return replace(answer, tubes=tuple(parts))
    return replace(answer, best_rejected=next(iter(parts), None))
