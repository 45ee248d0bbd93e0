"""Train the action head.

usage: python -m artstvg_cli.training.actions EVENTS.jsonl CROWDS.jsonl... -o OUTPUT.safetensors

Only the videos of the CROWDS manifests are used, and nothing may happen in them.
"""

import argparse
from collections import Counter
from pathlib import Path

from artstvg_cli.search.when.actions import ActionConfig, save_head
from artstvg_cli.training.actions.examples import examples_from
from artstvg_cli.training.actions.fit import fit_head


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("events", type=Path)
    parser.add_argument("crowds", nargs="+", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    options = parser.parse_args()
    examples = examples_from(options.events, options.crowds)
    print(dict(Counter(example.label for example in examples)))
    save_head(fit_head(ActionConfig(), examples), options.output)


if __name__ == "__main__":
    main()
