"""What reads the video model's clips best: nothing, a linear head, or ART-STVG's temporal decoder.

usage: actions.py DATA [ROW...]

DATA holds the manifests. Every row has the same proposals, clips and states. Each scene is searched
with a head and a calibration that were fitted without it.
The last table is of the linear head, on each sequence of two people that is left out in turn.
"""

import random
import sys
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path

import torch
import torch.nn.functional as F
from tables import print_table
from torch import nn

from artstvg_cli import Session
from artstvg_cli.cascade.decoders import Decoder
from artstvg_cli.datasets.manifest import read_manifest
from artstvg_cli.evaluation.false_alarms import false_alarm_figures
from artstvg_cli.evaluation.metrics import score
from artstvg_cli.search.when.actions import STATES, ActionHead
from artstvg_cli.search.when.decoder import STEP_DECODER
from artstvg_cli.training.actions.examples import examples_from
from artstvg_cli.training.actions.fit import classes_of, fit_head, standardised
from artstvg_cli.training.calibration.__main__ import cross_validated
from artstvg_cli.training.calibration.cases import held_out_cases

WIDTH, DROPOUT, BATCHES, CLIPS_IN_A_TRACK, TRACKS_IN_A_BATCH = 64, 0.3, 500, 8, 16


class ActionDecoder(ActionHead):
    """Each clip is a frame of two tokens, its embedding and its states. Memory is of one stay."""

    def __init__(self, config, memory, mean, deviation):
        super().__init__(config)
        self.centre, self.spread, self.dropout = mean, deviation, nn.Dropout(DROPOUT)
        self.of_clip, self.of_states = nn.Linear(config.width, WIDTH), nn.Linear(STATES, WIDTH)
        settings = replace(STEP_DECODER, width=WIDTH, ffn_width=2 * WIDTH, temporal_memory=memory)
        self.decoder = Decoder(settings, "temporal")
        self.linear = nn.Linear(WIDTH, len(config.classes))

    def forward(self, features):
        x = ((features - self.centre) / self.spread)[None]
        return self.decode(x, torch.zeros(x.shape[:2], dtype=torch.bool))[0]

    def decode(self, x, reset):
        clip, states = (
            self.of_clip(self.dropout(x[..., :-STATES])),
            self.of_states(x[..., -STATES:]),
        )
        tokens = torch.stack([clip, states], 2)  # [B, T, 2, C]
        valid, banks = (
            torch.ones(tokens.shape[:3], dtype=torch.bool),
            self.decoder.empty_banks(clip),
        )
        return self.linear(self.decoder(tokens, tokens, valid, clip, reset, banks)[0][-1])


@torch.inference_mode(False)
def fit_decoder(config, examples, memory):
    """Stays are joined into tracks, and the memory is reset where each begins."""
    torch.manual_seed(0)
    config, rng = replace(config, classes=classes_of(examples)), random.Random(0)
    x, mean, deviation = standardised(examples)
    truth = torch.tensor([config.classes.index(example.label) for example in examples])
    rows = sorted(range(len(examples)), key=lambda row: examples[row][:2])
    stays = [[*its] for _, its in groupby(rows, lambda row: examples[row][:2])]
    decoder = ActionDecoder(config, memory, mean, deviation)
    optimiser = torch.optim.AdamW(decoder.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 2e-3, total_steps=BATCHES)
    for _ in range(BATCHES):
        drawn = rng.choices(stays, k=(count := CLIPS_IN_A_TRACK * TRACKS_IN_A_BATCH))
        joined = [(row, not place) for stay in drawn for place, row in enumerate(stay)][:count]
        picked, reset = (
            torch.tensor(y).view(TRACKS_IN_A_BATCH, -1) for y in zip(*joined, strict=True)
        )
        logits = decoder.decode(x[picked], reset)
        optimiser.zero_grad()
        F.cross_entropy(logits.mT, truth[picked], label_smoothing=0.02).backward()
        optimiser.step()
        schedule.step()
    return decoder.eval()


def no_head(config, examples):
    """It says the same of every clip, which the calibration then ignores."""
    head = ActionHead(replace(config, classes=classes_of(examples)))
    for parameter in head.parameters():
        nn.init.zeros_(parameter)
    return head


ROWS = {"rule": no_head, "linear": fit_head} | {
    memory: partial(fit_decoder, memory=memory) for memory in ("none", "all", "selected")
}


def main(data: Path, *names: str) -> None:
    sets = {name: read_manifest(data / f"{name}.jsonl") for name in ("long", "quiet", "events")}
    sets["long"] = [x for x in sets["long"] if x.video.stem != "long-mall"]
    crowds = data / "quiet.jsonl", data / "tracks.jsonl"
    examples, grounder = examples_from(data / "train-events.jsonl", crowds), Session().open_grounder
    shipped, rows = grounder.models.checkpoint.config.verification.calibration, []
    for name in names or ROWS:
        every = [sample for some in sets.values() for sample in some]
        cases = held_out_cases(grounder, every, examples, ROWS[name])
        answers = cross_validated(shipped, cases)
        long, quiet, events = (
            score(some, answers) | false_alarm_figures(some, answers) for some in sets.values()
        )
        figures = (
            long["answered"],
            long["hit_f1"],
            quiet["false_alarms"],
            events["answered"],
            events["hit_f1"],
        )
        rows.append([name, *(f"{x:.0f}" for x in figures)])
    print_table(
        ["Head", "long: answered", "hit F1", "quiet: false alarms", "events: answered", "hit F1"],
        rows,
    )

    pairs = [
        x for x in read_manifest(data / "train-events.jsonl") if x.video.stem.startswith("ut-")
    ]
    answers = {x.sample.id: x.answer(shipped) for x in held_out_cases(grounder, pairs, examples)}
    print_table(["Queries", "Answered"], [[len(pairs), f"{score(pairs, answers)['answered']:.0f}"]])


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
