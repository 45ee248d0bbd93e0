"""The CUDA rows of docs/speed.md. Weights are random and frames generated: nothing is downloaded.

usage: gpu.py [--device cuda] [--frames 64] [--seconds 120]
"""

import argparse
import os
import tempfile
import time
from fractions import Fraction
from functools import partial
from pathlib import Path

import numpy as np
import torch
from random_backbones import write_random_backbones
from tables import print_table

from artstvg_cli import Session
from artstvg_cli.errors import ArtstvgError
from artstvg_cli.models.images import calibration_image, resize
from artstvg_cli.models.vlm import VerifierConfig, VlmVerifier
from artstvg_cli.paper.config import PaperConfig
from artstvg_cli.paper.network import PaperNetwork
from artstvg_cli.paper.stream import Compiled, PaperStream
from artstvg_cli.runtime.device import Runtime, choose_runtime
from artstvg_cli.runtime.hub import FOLDER_VARIABLE
from artstvg_cli.search.loading import load_video_model
from artstvg_cli.search.when.actions import ActionConfig
from artstvg_cli.video import write_mp4

BATCH_FRAMES, BATCH_CROPS = 16, 8  # what a search takes, at this picture size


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


def seconds_for(work):
    started_s = time.perf_counter()
    work()
    return time.perf_counter() - started_s


@torch.inference_mode()
def open_rows(runtime, seconds, scratch):
    write_random_backbones(scratch, is_shallow=False)
    os.environ[FOLDER_VARIABLE] = str(scratch)
    session = Session(device=runtime, cache=False, verifier="none")
    ground = partial(session.ground, queries="a woman in a red jacket")
    ground(enumerate(pan(1280, 720, 2)))  # loads the backbones
    try:
        video, how = scratch / "pan.mp4", "decoding included"
        write_mp4(video, pan(1280, 720, 25 * seconds), (1280, 720), Fraction(25))
    except (ArtstvgError, ImportError):
        video = ((n / 3.2, rgb) for n, rgb in enumerate(pan(1280, 720, round(3.2 * seconds))))
        how = "NO decoding, as there is no ffmpeg"
    speed = seconds / seconds_for(lambda: ground(video))
    yield [f"Default model, first pass, 720p, {how}", f"{speed:.1f} times real time", ""]

    verifier = VlmVerifier(VerifierConfig(), runtime)
    asked = [(calibration_image(verifier.side_px), "a woman in a red jacket")] * BATCH_CROPS
    model = load_video_model(ActionConfig(), runtime, {})
    clips = torch.zeros(BATCH_CROPS, model.frames, model.side_px, model.side_px, 3).byte()
    for name, work in {
        "A question to the verifier": partial(verifier.ask_batch, asked),
        "A clip for the video model": partial(model.embed_clips, clips),
    }.items():
        best_s = min(seconds_for(work) for _ in range(2))  # the first one loads it
        yield [name, f"{1e3 * best_s / BATCH_CROPS:.0f} ms", ""]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--frames", type=int, default=64, help="for the paper preset")
    parser.add_argument("--seconds", type=int, default=120, help="of video, for the open preset")
    args = parser.parse_args()
    runtime = choose_runtime(args.device)
    name = torch.cuda.get_device_name() if runtime.device.type == "cuda" else args.device
    print(f"{name}, {os.cpu_count()} cores, {runtime.precision}, torch {torch.__version__}\n")
    with tempfile.TemporaryDirectory() as scratch:
        rows = [*open_rows(runtime, args.seconds, Path(scratch))]
    print_table(["On CUDA", "Measured", "GPU memory"], [*rows, *paper_rows(runtime, args.frames)])


if __name__ == "__main__":
    main()
