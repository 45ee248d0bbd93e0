"""An action by example: the table of docs/evaluation.md.

usage: like_action.py DATA [ROW...]

Each clip of a set in `train-events` is the example in turn, and the clips of all other sequences,
or of all other actors, are searched. The action head has seen neither the example nor those clips.
"""

import re
import sys
from dataclasses import replace
from functools import partial
from itertools import combinations_with_replacement
from pathlib import Path

import numpy as np
from tables import print_table

from artstvg_cli import Session
from artstvg_cli.core.listener import NO_LISTENER
from artstvg_cli.core.request import Request
from artstvg_cli.datasets.manifest import read_manifest
from artstvg_cli.outputs.examples import read_action
from artstvg_cli.search.imitation import describe_action, imitating
from artstvg_cli.search.pipeline import search
from artstvg_cli.search.when.watcher import ActionModel
from artstvg_cli.search.wiring import stages_for
from artstvg_cli.training.actions.examples import examples_from
from artstvg_cli.training.actions.fit import fit_head
from artstvg_cli.video import FileFootage, Recording, probe

# By name: the clips' prefix, and their folds. With one fold, the head has seen none of the set.
ROWS = {"pairs": ("ut-", 4), "unknown-pairs": ("ut-", 1), "gestures": ("biisc-", 1)}
ACTIONS = {
    "ut-": ("shak", "hug|embrace", "kick", "point", "punch", "push|shove"),
    "biisc-": ("phone", "stretch", "wav", "sip|drink", "glasses", "scratch", "sneez", "cough"),
}


def labelled(data: Path, prefix: str) -> dict[Path, int]:
    return {
        sample.video: number
        for sample in read_manifest(data / "train-events.jsonl")
        if sample.video.stem.startswith(prefix) and sample.events and sample.kind == "activity"
        for number, words in enumerate(ACTIONS[prefix])
        if re.search(words, sample.query)
    }


def answers(grounder, models, examples, videos):
    """Yield (example, video, answer). All examples go through one search, to save time."""
    ((anyone,),) = grounder.embedder.queries(["a person"])
    actions = tuple(map(read_action, examples))
    movements = [describe_action(action, models, None) for action in actions]
    queries = [
        [imitating(anyone, [x], anyone)._replace(text=str(n))] for n, x in enumerate(movements)
    ]
    for video in videos:
        recording = Recording(FileFootage(probe(video)))
        stages = stages_for(models, recording, queries, Request((), actions=actions))
        for example, (answer,) in zip(
            examples, search(recording, stages, NO_LISTENER), strict=True
        ):
            yield example, video, answer


def row(grounder, training, action_of, folds):
    videos, (video_model, shipped) = [*action_of], grounder.models.load_actions()
    sequence = np.unique([x.stem.split("-")[1] for x in videos], return_inverse=True)[1]
    score, is_found = np.zeros((2, len(videos), len(videos)))  # [example, video]
    for pair in combinations_with_replacement(range(folds), 2):
        a, b = ([x for x, n in zip(videos, sequence, strict=True) if n % folds == k] for k in pair)
        head = fit_head(shipped.config, [x for x in training if x.video not in {*a, *b}])
        models = replace(grounder.models, load_actions=partial(ActionModel, video_model, head))
        for examples, searched in {(*a,): b, (*b,): a}.items():
            for example, video, answer in answers(grounder, models, examples, searched):
                at = videos.index(example), videos.index(video)
                score[at] = max((tube.score for tube in answer.candidates), default=0)
                is_found[at] = bool(answer.tubes)
    action, is_other = np.array([*action_of.values()]), sequence[:, None] != sequence
    is_same = action[:, None] == action
    shares = (
        action[np.where(is_other, score, -1).argmax(1)] == action,
        is_same[is_other],
        is_found[is_other & is_same],
        is_found[is_other & ~is_same],
    )
    return [len(videos), *(f"{100 * x.mean():.0f}" for x in shares)]


def main(data: Path, *names: str) -> None:
    crowds = data / "quiet.jsonl", data / "tracks.jsonl"
    training = examples_from(data / "train-events.jsonl", crowds)
    grounder, rows = Session().open_grounder, []
    for name in names or ROWS:
        prefix, folds = ROWS[name]
        rows.append([name, *row(grounder, training, labelled(data, prefix), folds)])
    headings = "Clips", "Best hit is right", "By chance", "Same action found", "Other actions found"
    print_table(["Set", *headings], rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
