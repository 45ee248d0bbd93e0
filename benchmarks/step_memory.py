"""What the decoder for steps and its memory add to the before/after rule, on real events.

usage: step_memory.py DATA FOLDER [CHECKPOINT]

DATA holds events.jsonl and train-events.jsonl. Each decoder is trained once and kept in FOLDER, as
are the joined videos, so a rerun goes on. The figure is the first pass's m_tIoU, over the present
queries that name a change. An interval is that of the difference from the rule.
CHECKPOINT is written as the shipped model with the first decoder of the best row.
"""

import random
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import ffmpeg
import numpy as np
import torch
from safetensors.torch import load_file, save_file
from tables import print_table

from artstvg_cli import Session
from artstvg_cli.core.zones import EVERYWHERE
from artstvg_cli.datasets.manifest import read_manifest
from artstvg_cli.datasets.samples import by_video
from artstvg_cli.evaluation.metrics import estimate
from artstvg_cli.evaluation.overlap import overlap
from artstvg_cli.query.phrases import alternatives
from artstvg_cli.query.reader import read
from artstvg_cli.search.checkpoint import load_checkpoint, save_checkpoint
from artstvg_cli.search.when.decoder import STEP_DECODER, StepDecoder, step_features
from artstvg_cli.search.when.finder import EventFinder
from artstvg_cli.steps.motion import STATE_FPS
from artstvg_cli.steps.rule import rule_logits
from artstvg_cli.training import run
from artstvg_cli.training.steps.fit import fit_steps
from artstvg_cli.training.steps.pieces import names_one_change, read_stays
from artstvg_cli.video import probe
from artstvg_cli.video.process import ffmpeg_path

MEMORIES = {"No memory": "none", "All memories": "all", "Selected memories": "selected"}
SEEDS = 0, 1, 2
JOINED_S, JOINED_FPS, JOINED_PX = 180, 10, (640, 480)


def main(data: Path, folder: Path, output: Path | None = None) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    session, clips = Session(verifier="none"), read_manifest(data / "events.jsonl")

    @cache
    def pieces():
        samples = read_manifest(data / "train-events.jsonl")
        return run.prepare_steps(session, [s for s in samples if names_one_change(s.query)])[0]

    def trained(memory, seed):
        config = replace(STEP_DECODER, temporal_memory=memory)
        if not (path := folder / f"{memory}-{seed}.safetensors").exists():
            save_file(fit_steps(pieces(), config, run.EPOCHS, seed).state_dict(), path)
        (decoder := StepDecoder(config).eval()).load_state_dict(load_file(path))
        return decoder

    decoders = {name: [trained(mode, seed) for seed in SEEDS] for name, mode in MEMORIES.items()}
    scored = [s for s in clips if s.events and alternatives(read(s.query))[0].has_changes]
    alone, joined = (cases(session, x) for x in (scored, joined_samples(clips, scored, folder)))
    past = past_features(alone)
    columns = (alone, lambda x: x), (joined, lambda x: x), (alone, lambda x: WithPast(x, past))
    rule = [t_ious(some, rule_logits) for some, _ in columns]
    rows = [["The rule", *(f"{100 * values.mean():.1f}" for values in rule)]]
    torch.manual_seed(SEEDS[0])
    ranking = [(np.mean(rule), None)]
    for name, seeds in decoders.items():
        by_column = [
            np.array([t_ious(some, wrap(x).logits) for x in seeds]) for some, wrap in columns
        ]
        ranking.append((np.mean(by_column), seeds[0]))
        rows.append([name, *(cell(*pair, scored) for pair in zip(by_column, rule, strict=True))])
    print(f"{len(scored)} queries")
    print_table(["Decoder", "Clips", "Joined videos", "Joined tracks"], rows)
    if output:
        _, best = max(ranking, key=lambda pair: pair[0])
        save_checkpoint(replace(load_checkpoint("open"), steps=best), output)


def cases(session, samples):
    """Return each sample with the stays of its subject, and their states."""
    stays = {
        video: read_stays(session.open_grounder, video, sorted({s.query for s in group}))
        for video, group in by_video(samples).items()
    }
    return [(sample, stays[sample.video][sample.query]) for sample in samples]


@torch.inference_mode()
def t_ious(some, place):
    finder, values = (
        EventFinder(SimpleNamespace(size_px=(0, 0)), STATE_FPS, None, place, EVERYWHERE),
        [],
    )
    for sample, stays in some:
        events = (
            event
            for query, stay, reading in stays
            for event in finder.events(query, stay, finder.placed(query, *reading[:2]))
        )
        best = max(events, key=lambda event: event.tube.score, default=None)
        values.append(max(overlap(best.tube, x)[1] for x in sample.events) if best else 0)
    return np.array(values)


def cell(by_seed, rule, samples) -> str:
    """The mean over seeds, their range, and an interval over the source clips."""
    means, gain = 100 * by_seed.mean(1), by_seed.mean(0) - rule
    groups = ([gain[samples.index(s)] for s in group] for group in by_video(samples).values())
    _, (low, high) = estimate([[(sum(group), len(group))] for group in groups])
    seeds = f"seeds {means.min():.1f} to {means.max():.1f}"
    return f"{means.mean():.1f} ({low:+.1f} to {high:+.1f}; {seeds})"


def joined_samples(clips, scored, folder):
    """Join the clips into videos. There, any event of a query's kind is right for it."""
    videos, place_of = [*by_video(clips)], {}
    random.Random(0).shuffle(videos)
    lengths_s = {video: round(probe(video).header_duration_s, 1) for video in videos}
    count = int(sum(lengths_s.values()) // JOINED_S)
    numbers = np.cumsum([0, *lengths_s.values()])[:-1] * count // sum(lengths_s.values())
    for number in range(count):
        path = folder / f"joined-{number}.mp4"
        parts = {v: lengths_s[v] for v, n in zip(videos, numbers, strict=True) if n == number}
        starts_s = np.cumsum([0, *parts.values()])
        place_of |= {v: (path, float(at_s)) for v, at_s in zip(parts, starts_s, strict=False)}
        if not path.exists():
            join(parts, path)

    def in_joined(sample):
        path = place_of[sample.video][0]
        events = (
            replace(event, start=event.start + at_s, end=event.end + at_s)
            for other in clips
            for its_path, at_s in [place_of[other.video]]
            if its_path == path and (other is sample or other.kind == sample.kind != "sequence")
            for event in other.events
        )
        return replace(sample, video=path, events=tuple(events))

    return [*map(in_joined, scored)]


def join(lengths_s, path) -> None:
    streams = (
        ffmpeg.input(str(video))
        .video.filter("fps", JOINED_FPS)
        .filter("tpad", stop_mode="clone", stop=JOINED_FPS)
        .trim(end_frame=round(length_s * JOINED_FPS))
        .filter("scale", *JOINED_PX, force_original_aspect_ratio="decrease")
        .filter("pad", *JOINED_PX, -1, -1)
        .filter("setsar", 1)
        for video, length_s in lengths_s.items()
    )
    output = ffmpeg.concat(*streams).output(str(scratch := path.with_stem("unfinished")), crf=18)
    output.run(ffmpeg_path(), quiet=True, overwrite_output=True)
    scratch.replace(path)


def past_features(some):
    """Return three minutes of what the decoder is shown of these stays, one after another."""
    features = [
        step_features(states, step.kind.rule)
        for _, stays in some
        for query, _, reading in stays
        for step, states in zip(query.phrases.steps, reading.states, strict=True)
        if not step.kind.is_lasting
    ]
    random.Random(0).shuffle(features)
    return torch.from_numpy(np.vstack(features)[: round(JOINED_S * STATE_FPS)]).float()[None]


class WithPast:
    """A cut ends a stay and its memory. Here the memory is kept, as if one track went on."""

    def __init__(self, decoder, past):
        self.decoder, self.past = decoder, past

    def logits(self, states, rule):
        features = torch.from_numpy(step_features(states, rule)).float()[None]
        logits, _ = self.decoder(torch.cat([self.past, features], 1))
        return logits[0, self.past.shape[1] :].double().numpy()


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
