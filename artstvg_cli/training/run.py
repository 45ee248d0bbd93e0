"""`artstvg train`, start to finish."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from artstvg_cli.datasets.samples import Sample, by_video
from artstvg_cli.errors import ArtstvgError
from artstvg_cli.features import FeatureSource
from artstvg_cli.model.checkpoint import Model, save_model
from artstvg_cli.model.config import ModelConfig
from artstvg_cli.model.device import choose_runtime
from artstvg_cli.model.encoders.text import embed_queries, embed_references
from artstvg_cli.model.network import OpenNetwork
from artstvg_cli.training.corpus import Asker, composed_samples, encode, texts_to_embed
from artstvg_cli.training.fit import fit
from artstvg_cli.training.validate import validate

HOLD_OUT_EVERY = 6  # one video in this many validates


def train(
    samples: Sequence[Sample],
    output: Path,
    *,
    backdrops: Sequence[Path],
    scenes: int,
    epochs: int,
    seed: int,
    device: str,
) -> dict[str, Any]:
    """Train decoders, save them to `output`, and return the validation figures."""
    runtime, config = choose_runtime(device), ModelConfig()
    held_out = set(list(by_video(samples))[HOLD_OUT_EVERY - 1 :: HOLD_OUT_EVERY])
    fitting = [sample for sample in samples if sample.video not in held_out]
    checking = [sample for sample in samples if sample.video in held_out]
    checking_scenes = scenes // HOLD_OUT_EVERY if checking else 0
    fitting += composed_samples(fitting, backdrops, scenes - checking_scenes)
    checking += composed_samples(checking, backdrops, checking_scenes)

    references = embed_references(config.encoder)
    texts = sorted({*texts_to_embed(fitting), *(sample.query for sample in checking)})
    queries = dict(zip(texts, embed_queries(config.encoder, texts), strict=True))
    source = FeatureSource(config.encoder, references, runtime, use_cache=True)
    examples = Asker(encode(fitting, source), queries, seed).examples(references)
    if not any(example.targets.has_box.any() for example in examples):
        raise ArtstvgError(
            "nothing was detected under any labelled box; are they x1, y1, x2, y2 in pixels?"
        )
    checker = Asker(encode(checking, source), queries, seed) if checking else None
    model = Model(config, fit(config.decoder, examples, epochs, seed), references)

    report: dict[str, Any] = {"tracks": len(examples), "held_out_videos": len(held_out)}
    if checker:
        prior = replace(model, network=OpenNetwork(config.decoder).eval())
        report |= {"prior": validate(prior, checker), "trained": validate(model, checker)}
        model.config = replace(
            config, threshold=report["trained"].get("threshold", config.threshold)
        )
    save_model(model, output)
    return report
