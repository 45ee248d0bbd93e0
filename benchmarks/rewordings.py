"""Whether a query is found or not found alike, however it is worded.

usage: rewordings.py DATA

DATA holds asked.jsonl and wild.jsonl. Thirty of their queries that begin with an article are each
reworded in five ways: all that name a scene, up to half of the thirty, and others at even steps.
"""

import re
import sys
from collections import Counter
from pathlib import Path

from lemminflect import getLemma
from tables import print_table

from artstvg_cli import Session
from artstvg_cli.datasets.manifest import read_manifest
from artstvg_cli.datasets.samples import by_video
from artstvg_cli.query.english import plural, with_article
from artstvg_cli.query.reader import read

QUERIES = 30


def reworded(query: str) -> dict[str, str]:
    """The plan of the original says which words to change."""
    plan, text = read(query), query.lower().rstrip(".")
    article, rest = text.split(" ", 1)
    finite = [verb for step in plan.steps if (verb := step.text.split()[0]).endswith("s")]
    base = rest
    for verb in finite:
        base = re.sub(rf"\b{verb}\b", getLemma(verb, "VERB")[0], base, count=1)
    noun, scene = plan.nouns[0], scene_of(query)
    several = re.sub(rf"\b{noun}\b", plural(noun), base, count=1).replace(" is ", " are ")
    anywhere = f"in the video, {text}"
    if finite:
        question = f"When does {article} {base}?"
    else:
        question = f"{'Where is' if article == 'the' else 'Is there'} {text.replace(' is ', ' ')}?"
    return {
        "Article": with_article(rest) if article == "the" else f"the {rest}",
        "Plural": several,
        "Capitals": f"{text.upper()}!",
        "Question": question,
        "Scene first": f"{scene}, {text.replace(f' {scene}', '')}" if scene else anywhere,
    }


def scene_of(query: str) -> str:
    """Return the words of its scene, as they were typed."""
    for scene in read(query).scene:
        pattern = re.sub(r"\ban?\b", "(?:an?|the)", scene.phrase)
        if found := re.search(pattern, query.lower()):
            return found.group()
    return ""


def spaced(items: list, count: int) -> list:
    return [items[n * len(items) // count] for n in range(count)] if len(items) > count else items


def main(data: Path) -> None:
    samples = [
        sample
        for name in ("asked", "wild")
        for sample in read_manifest(data / f"{name}.jsonl")
        if re.match(r"(?i)(an?|the) ", sample.query) and len(read(sample.query).nouns) == 1
    ]
    chosen = spaced([x for x in samples if scene_of(x.query)], QUERIES // 2)
    chosen += spaced([x for x in samples if not scene_of(x.query)], QUERIES - len(chosen))
    session, same, found = Session(), Counter(), 0
    for video, group in by_video(chosen).items():
        for sample in group:
            ways = reworded(sample.query)
            original, *others = session.ground(video, [sample.query, *ways.values()]).results
            found += bool(original.tubes)
            for way, answer in zip(ways, others, strict=True):
                same[way] += (is_same := bool(answer.tubes) == bool(original.tubes))
                if not is_same:
                    print(f"Differs: {sample.query!r} and {answer.query!r}", file=sys.stderr)
    share = f"{same.total() / (len(same) * len(chosen)):.0%}"
    print_table(["Queries", "Found", *same, "All"], [[len(chosen), found, *same.values(), share]])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
