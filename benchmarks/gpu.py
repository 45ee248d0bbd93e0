"""The CUDA rows of docs/speed.md. Weights are random and frames generated: nothing is downloaded.

usage: gpu.py [--device cuda] [--frames 64] [--seconds 300]
"""

import argparse
import os
import tempfile
import time
from fractions import Fraction
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
import transformers
from tables import print_table

from artstvg_cli import Session
from artstvg_cli.core.listener import NO_LISTENER
from artstvg_cli.core.request import Request
from artstvg_cli.errors import ArtstvgError
from artstvg_cli.models.images import calibration_image, resize
from artstvg_cli.paper.config import PaperConfig
from artstvg_cli.paper.network import PaperNetwork
from artstvg_cli.paper.stream import Compiled, PaperStream
from artstvg_cli.query.embedding import Embeddings, Query
from artstvg_cli.query.phrases import phrases_of
from artstvg_cli.runtime.device import Runtime, choose_runtime
from artstvg_cli.runtime.hub import FOLDER_VARIABLE
from artstvg_cli.search.checkpoint import load_checkpoint
from artstvg_cli.search.pipeline import search
from artstvg_cli.search.wiring import stages_for
from artstvg_cli.video import WHOLE, IterableFootage, Recording, open_footage, write_mp4

BATCH_FRAMES = 16  # what a search takes at this picture size


def pan(width_px, height_px, frames):
    image = resize(calibration_image(512), width_px, height_px)
    return (np.roll(image, 4 * number, 1) for number in range(frames))


def paper_rows(runtime, frames):
    network = PaperNetwork(PaperConfig()).eval().to(runtime.device)
    pictures, words = list(pan(720, 405, frames)), [torch.randint(3, 1000, (1, 20))]
    is_cuda = runtime.device.type == "cuda"
    ways = {
        "eager fp32": (Runtime(runtime.device, torch.float32), None),
        "eager": (runtime, None),
        "compiled": (runtime, (Compiled(network.encode_frames), Compiled(network.step))),
    }
    for name, (precision, compiled) in ways.items():
        if is_cuda:
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats()
        times_s = []
        for _ in range(6 if is_cuda else 2):  # the first ones compile and capture
            started_s = time.perf_counter()
            stream = PaperStream(network, precision, words, min(frames, BATCH_FRAMES), compiled)
            torch.stack(stream.add(pictures)).cpu()
            times_s.append(time.perf_counter() - started_s)
        # Reserved, since the memory of a CUDA graph does not count as allocated.
        peak = f"{torch.cuda.max_memory_reserved() / 1e9:.2f} GB" if is_cuda else ""
        yield [f"`paper`, {frames} frames, {name}", f"{min(times_s):.3f} s", peak]


def open_row(runtime, seconds, scratch):
    model = load_checkpoint("open")
    kinds = transformers.OwlViTForObjectDetection, transformers.SiglipModel
    for kind, backbone in zip(kinds, model.config.encoder.backbones, strict=True):
        network, folder = kind(kind.config_class()), scratch / backbone.repo.split("/")[1]
        if hasattr(network, "class_head"):  # everything is a thing, so the tracker is kept busy
            torch.nn.init.zeros_(network.class_head.logit_shift.weight)
        network.save_pretrained(folder)
        for name in "tokenizer.json", "vocab.json", "merges.txt":
            (folder / name).touch()
    os.environ[FOLDER_VARIABLE] = str(scratch)
    session = Session(device=runtime, cache=False, verifier="none")
    phrases = phrases_of("a woman in a red jacket")
    rows = 4 + len(phrases.foils)
    noise = (F.normalize(torch.randn(rows, x.shape[1])) for x in model.references.nouns)
    query = Query(phrases.sentence, None, phrases, Embeddings(*noise))

    def ask(footage):
        """The query is made up, since random weights come with no tokenizer."""
        request = Request((query.text,))
        recording = Recording(footage)
        search(
            recording,
            stages_for(session.grounder.models, recording, [[query]], request),
            NO_LISTENER,
        )

    ask(IterableFootage(enumerate(pan(1280, 720, 16)), WHOLE))  # loads the backbones
    try:
        write_mp4(scratch / "pan.mp4", pan(1280, 720, 25 * seconds), (1280, 720), Fraction(25))
        footage, how = open_footage(scratch / "pan.mp4"), "decoding included"
    except (ArtstvgError, ImportError):
        timed = ((n / 3.2, rgb) for n, rgb in enumerate(pan(1280, 720, round(3.2 * seconds))))
        footage, how = IterableFootage(timed, WHOLE), "NO decoding, as there is no ffmpeg"
    started_s = time.perf_counter()
    ask(footage)
    return [
        f"`open`, first pass, 720p, {how}",
        f"{seconds / (time.perf_counter() - started_s):.1f}x real time",
        "",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--frames", type=int, default=64, help="for the paper preset")
    parser.add_argument("--seconds", type=int, default=300, help="of video, for the open preset")
    args = parser.parse_args()
    runtime = choose_runtime(args.device)
    name = torch.cuda.get_device_name() if runtime.device.type == "cuda" else args.device
    print(f"{name}, {os.cpu_count()} cores, {runtime.precision}, torch {torch.__version__}\n")
    with tempfile.TemporaryDirectory() as scratch:
        print_table(["Case", "Speed", ""], [open_row(runtime, args.seconds, Path(scratch))])
    print_table(["Case", "Time", "GPU memory"], paper_rows(runtime, args.frames))


if __name__ == "__main__":
    main()
