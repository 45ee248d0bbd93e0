"""How near screening comes to losing a true subject, and how many other videos it rules out.

usage: screening.py MANIFEST...

Every query that has events is put to its own video, and to each of the others.
"""

import sys
from pathlib import Path

import numpy as np
from tables import print_table

from artstvg_cli import Session
from artstvg_cli.core.zones import EVERYWHERE
from artstvg_cli.datasets.manifest import read_manifest
from artstvg_cli.search.who.screening import Screening
from artstvg_cli.video import open_footage


def main(manifests: list[Path]) -> None:
    session, rows = Session(verifier="none"), []
    grounder = session.open_grounder
    index, config = grounder.index, grounder.models.checkpoint.config.screening
    for manifest in manifests:
        samples = [sample for sample in read_manifest(manifest) if sample.events]
        queries = [first for first, *_ in grounder.embedder.queries([s.query for s in samples])]
        queries, own, others = [query.owner or query for query in queries], [], []
        for video in sorted({sample.video for sample in samples}):
            footage = open_footage(video)
            for _ in index.read(footage):
                pass
            screening = Screening(
                queries,
                index.models.detector,
                grounder.models.checkpoint.references,
                config,
                EVERYWHERE,
                footage.size_px,
            )
            index.visit_rows(footage, screening.add)
            for sample, margin in zip(samples, screening.margins, strict=True):
                (own if sample.video == video else others).append(margin)
        own, others = np.array(own), np.array(others)
        lost = f"{(own < 0).sum()} of {len(own)}"
        ruled_out = f"{(others < 0).mean():.0%}" if len(others) else ""
        rows.append([manifest.stem, lost, f"{own.min():+.1f}", ruled_out])
    print_table(["Set", "True subjects lost", "Least margin", "Other videos ruled out"], rows)


if __name__ == "__main__":
    main([*map(Path, sys.argv[1:])])
