"""The `paper` preset on a video: a box for every frame, and the one most likely span."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from itertools import islice

import numpy as np
import torch

from artstvg_cli.model.device import Runtime
from artstvg_cli.model.paper.checkpoint import PaperModel
from artstvg_cli.model.paper.network import token_ids
from artstvg_cli.model.step import StreamState
from artstvg_cli.pipeline import OnProgress
from artstvg_cli.results import QueryResult, Result, Video
from artstvg_cli.tubes import most_likely_tube
from artstvg_cli.video import FrameReader, VideoInfo

# The encoder reads no memory, so it takes several frames at once; the decoders' masks keep order.
_BATCH_PIXELS = {"cpu": 1 << 20, "mps": 1 << 21, "cuda": 5 << 20}
_MAX_BATCH_FRAMES = 64


class PaperGrounder:
    def __init__(self, model: PaperModel, runtime: Runtime) -> None:
        self.network, self.tokenizer = model.network.to(runtime.device), model.tokenizer
        self.runtime = runtime

    def prepare(self, queries: Iterable[str]) -> None:
        """The text model stays loaded, so there is nothing to gain."""

    @torch.no_grad()
    def ground(
        self, info: VideoInfo, queries: Sequence[str], on_progress: OnProgress | None = None
    ) -> Result:
        network, config, device = self.network, self.network.config, self.runtime.device
        size_px = info.width, info.height
        reader = FrameReader(info, config.fps, config.longer_side_px(size_px), enlarge=True)
        batch = _BATCH_PIXELS[device.type] // (reader.width * reader.height)
        states: list[StreamState | None] = [None] * len(queries)
        rows: list[list[torch.Tensor]] = [[] for _ in queries]  # [T, 7] box and timing
        times_s: list[float] = []
        before = None
        with closing(reader.frames()) as frames, self.runtime.autocast():
            sentences = [
                network.read(token_ids(self.tokenizer, [query], config.text.tokens).to(device))
                for query in queries
            ]
            while chunk := list(islice(frames, max(1, min(batch, _MAX_BATCH_FRAMES)))):
                rgb = np.stack([frame.rgb for frame in (before or chunk[0], *chunk)])
                maps = network.see(torch.from_numpy(rgb).to(device))
                for index, words in enumerate(sentences):
                    prediction, states[index] = network.step(maps, words, states[index])
                    rows[index].append(torch.cat([prediction.box, prediction.timing], -1)[0].cpu())
                times_s += [frame.time_s for frame in chunk]
                before = chunk[-1]
                if on_progress:
                    on_progress(times_s[-1])
        reader.require_frames()
        answers = []
        for query, own in zip(queries, rows, strict=True):
            box, timing = (x.numpy() for x in torch.cat(own).double().split([4, 3], 1))
            tube = most_likely_tube(box, timing, size_px, [*times_s, reader.end_s])
            is_found = tube.score >= config.threshold
            answers.append(QueryResult(query, (tube,) * is_found, None if is_found else tube))
        return Result(
            Video(str(info.path.absolute()), *size_px, round(reader.end_s, 3)),
            "partial" if reader.damage else "complete",
            tuple(answers),
            reader.damage,
        )
