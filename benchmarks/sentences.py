"""How often the reader's plan agrees with a labelled one.

usage: sentences.py DATA

DATA holds sentences.jsonl. Every fourth sentence was read while the grammar was written, to learn
the labels' conventions, so the others are also scored apart.
"""

import json
import sys
from pathlib import Path

from tables import print_table

from artstvg_cli.query.reader import read


def agreement(row: dict) -> dict[str, bool]:
    plan = read(row["query"])
    return {
        "nouns": set(plan.nouns) == set(row["nouns"]),
        "steps": [step.kind for step in plan.steps] == row["steps"],
        "denies": plan.denies == row["denies"],
        "asks": plan.asks == row["asks"],
    }


def main(data: Path) -> None:
    lines = (data / "sentences.jsonl").read_text(encoding="utf-8").splitlines()
    scored = [agreement(json.loads(line)) for line in lines]
    groups = {"All": scored, "Never read": [x for n, x in enumerate(scored) if n % 4]}
    rows = [
        [name, len(group), *(f"{sum(x[key] for x in group) / len(group):.0%}" for key in scored[0])]
        for name, group in groups.items()
    ]
    print_table(["Sentences", "Count", *(f"`{key}`" for key in scored[0])], rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
