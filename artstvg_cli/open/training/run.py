"""`artstvg train` for the `open` preset, start to finish."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from artstvg_cli.cascade.config import DecoderConfig
from artstvg_cli.datasets.samples import Sample, by_video
from artstvg_cli.errors import ArtstvgError
from artstvg_cli.open.checkpoint import Model, save_model
from artstvg_cli.open.config import ModelConfig
from artstvg_cli.open.look.second_look import SecondLookConfig
from artstvg_cli.open.query.embedding import References, embed_queries, embed_references
from artstvg_cli.open.scoring.network import OpenNetwork
from artstvg_cli.open.tracks.index import Index
from artstvg_cli.open.training.corpus import Asker, composed_samples, encode, texts_to_embed
from artstvg_cli.open.training.examples import Example
from artstvg_cli.open.training.fit import fit
from artstvg_cli.open.training.validate import validate
from artstvg_cli.runtime.device import choose_runtime

HOLD_OUT_EVERY = 6  # one video in this many validates
SCENES, EPOCHS = 24, 4


@dataclass(frozen=True)
class Material:
    """All that takes the backbones. Any number of decoders can be trained on it."""

    config: ModelConfig
    references: References
    index: Index
    examples: list[Example]
    held_out: Asker | None
    start: Model | None = None  # to fine-tune


def prepare(
    samples: Sequence[Sample],
    backdrops: Sequence[Path],
    scenes: int,
    seed: int,
    device: str,
    start: Model | None = None,
) -> Material:
    runtime, config = (
        choose_runtime(device),
        start.config if start else ModelConfig(second_look=SecondLookConfig()),
    )
    held_out = set(list(by_video(samples))[HOLD_OUT_EVERY - 1 :: HOLD_OUT_EVERY])
    fitting = [sample for sample in samples if sample.video not in held_out]
    checking = [sample for sample in samples if sample.video in held_out]
    checking_scenes = scenes // HOLD_OUT_EVERY if checking else 0
    fitting += composed_samples(fitting, backdrops, scenes - checking_scenes)
    checking += composed_samples(checking, backdrops, checking_scenes)

    references = start.references if start else embed_references(config.encoder)
    texts = sorted({*texts_to_embed(fitting), *(sample.query for sample in checking)})
    queries = dict(zip(texts, embed_queries(config.encoder, texts, runtime), strict=True))
    index = Index(config.encoder, config.tracks, references.for_detector, runtime, use_cache=True)
    examples = Asker(encode(fitting, index), queries, seed).examples(references, config)
    if not any(example.targets.has_box.any() for example in examples):
        raise ArtstvgError(
            "nothing was detected under any labelled box; are they x1, y1, x2, y2 in pixels?"
        )
    checker = Asker(encode(checking, index), queries, seed) if checking else None
    return Material(config, references, index, examples, checker, start)


def train_decoders(
    material: Material, decoder: DecoderConfig, epochs: int, seed: int
) -> tuple[Model, dict[str, float]]:
    """With no epochs this is the start, calibrated. The figures are of the held-out videos."""
    start, config = material.start, replace(material.config, decoder=decoder)
    network = start.network if start else OpenNetwork(decoder, config.pointer)
    if epochs:
        network = fit(config, material.examples, epochs, seed, network if start else None)
    model = Model(config, network.eval(), material.references)
    config, figures = (
        validate(model, material.index, material.held_out)
        if material.held_out
        else (model.config, {})
    )
    return replace(model, config=config), figures


def train(material: Material, epochs: int, seed: int, output: Path) -> dict[str, Any]:
    decoder = material.config.decoder
    model, figures = train_decoders(material, decoder, epochs, seed)
    save_model(model, output)
    report: dict[str, Any] = {"tracks": len(material.examples)}
    if material.held_out:
        report |= {"prior": train_decoders(material, decoder, 0, seed)[1], "trained": figures}
    return report
