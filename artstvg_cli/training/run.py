"""`artstvg train` for the `open` preset, from start to finish."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from artstvg_cli.cascade.config import DecoderConfig
from artstvg_cli.datasets.samples import Sample, by_video
from artstvg_cli.errors import ArtstvgError
from artstvg_cli.query.embedding import TextEmbedder
from artstvg_cli.runtime.device import CPU_FP32
from artstvg_cli.search.checkpoint import Checkpoint, load_checkpoint, save_checkpoint
from artstvg_cli.search.config import ModelConfig, VerificationConfig
from artstvg_cli.search.loading import load_encoders
from artstvg_cli.search.when.decoder import STEP_DECODER
from artstvg_cli.search.who.network import OpenNetwork
from artstvg_cli.search.who.screening import ScreeningConfig
from artstvg_cli.session import Session
from artstvg_cli.training.corpus import QuestionSet, composed_samples, encode, texts_to_embed
from artstvg_cli.training.crowds import describe_people
from artstvg_cli.training.examples import TrackExample
from artstvg_cli.training.fit import fit
from artstvg_cli.training.steps.fit import fit_steps, mean_t_iou
from artstvg_cli.training.steps.pieces import Piece, labelled_pieces, names_one_change
from artstvg_cli.training.validate import validate

HOLD_OUT_EVERY = 6  # one video in this many is kept for validation
SCENES, EPOCHS = 24, 4


Report = dict[str, Any]


class Options(NamedTuple):
    epochs: int = EPOCHS
    seed: int = 0
    fine_tunes: bool = False  # from the session's model, and not from the priors
    scenes: int = SCENES
    backdrops: Sequence[Path] = ()
    stills: Sequence[Path] = ()


def train(session: Session, samples: Sequence[Sample], options: Options, output: Path) -> Report:
    """Boxes train who, and the times of changes train when. A part without labels is kept."""
    timed = {sample.id for sample in samples if not all(x.boxes for x in sample.events)}
    boxed = [sample for sample in samples if sample.id not in timed]
    changes = [sample for sample in samples if names_one_change(sample.query)]
    checkpoint = _checkpoint_of(session)
    report: Report = {"tracks": 0, "unused": len(timed - {sample.id for sample in changes})}
    before: dict[str, float] = {}
    after: dict[str, float] = {}
    if any(sample.events for sample in boxed):
        data = prepare(session, boxed, options)
        decoder, report["tracks"] = data.start.config.decoder, len(data.examples)
        trained, after = train_decoders(data, decoder, options.epochs, options.seed)
        before = train_decoders(data, decoder, 0, options.seed)[1]
        checkpoint = replace(trained, steps=checkpoint.steps)
    if any(sample.events for sample in changes):
        start = checkpoint.steps if options.fine_tunes else None
        training, checks = prepare_steps(session.with_options(model=checkpoint), changes)
        steps = fit_steps(training, start or STEP_DECODER, options.epochs, options.seed)
        checkpoint = replace(checkpoint, steps=steps)
        report["pieces"] = len(training)
        if any(piece.inside.any() for piece in checks):
            before["steps_m_tIoU"] = mean_t_iou(start, checks)
            after["steps_m_tIoU"] = mean_t_iou(checkpoint.steps, checks)
    save_checkpoint(checkpoint, output)
    return report | ({"prior": before, "trained": after} if after else {})


def prepare_steps(session: Session, changes: Sequence[Sample]) -> tuple[list[Piece], list[Piece]]:
    """Return the pieces to train on, and those of the videos that are held out."""
    grounder, held_out = session.with_options(verifier="none").open_grounder, _held_out(changes)
    pieces = labelled_pieces(grounder, changes)
    return (
        [piece for s in changes if s.video not in held_out for piece in pieces[s.id]],
        [piece for s in changes if s.video in held_out for piece in pieces[s.id]],
    )


@dataclass(frozen=True)
class TrainingData:
    """The frozen models' outputs, on which any number of decoders for "who" can be trained."""

    session: Session
    start: Checkpoint
    fine_tunes: bool  # whether training goes on from `start`'s weights
    examples: list[TrackExample]
    held_out: QuestionSet | None


def prepare(session: Session, samples: Sequence[Sample], options: Options) -> TrainingData:
    _, seed, fine_tunes, scenes, backdrops, stills = options
    held_out = _held_out(samples)
    training = [sample for sample in samples if sample.video not in held_out]
    validation = [sample for sample in samples if sample.video in held_out]
    validation_scenes = scenes // HOLD_OUT_EVERY if validation else 0
    start = _checkpoint_of(session) if fine_tunes else _untrained()
    grounder = session.with_options(model=start, verifier="none").open_grounder
    people = describe_people(stills, grounder.index.models.appearance) if stills else []
    held_out_stills = set(stills[HOLD_OUT_EVERY - 1 :: HOLD_OUT_EVERY])
    cast = [person for person in people if person.still not in held_out_stills]
    training += composed_samples(training, backdrops, cast, scenes - validation_scenes)
    cast = [person for person in people if person.still in held_out_stills]
    validation += composed_samples(validation, backdrops, cast, validation_scenes)

    texts = sorted({*texts_to_embed(training), *(sample.query for sample in validation)})
    # In the cache, each of these thousands of phrases would be a file.
    embedder = replace(grounder.embedder, cache=None)
    firsts = (alternatives[0] for alternatives in embedder.queries(texts, as_one_sentence=True))
    queries, index = dict(zip(texts, firsts, strict=True)), grounder.index
    questions = QuestionSet(encode(training, index, backdrops), queries, seed)
    examples = questions.examples(index.models.detector, start.references, start.config)
    if not any(example.targets.has_box.any() for example in examples):
        raise ArtstvgError(
            "nothing was detected under any labelled box; are they x1, y1, x2, y2 in pixels?"
        )
    checks = QuestionSet(encode(validation, index), queries, seed) if validation else None
    return TrainingData(session, start, fine_tunes, examples, checks)


def train_decoders(
    data: TrainingData, decoder: DecoderConfig, epochs: int, seed: int
) -> tuple[Checkpoint, dict[str, float]]:
    """Return the trained checkpoint, and its figures on the held-out videos.

    With no epochs, the starting model is only calibrated.
    """
    config = replace(data.start.config, decoder=decoder)
    network = data.start.network if data.fine_tunes else OpenNetwork(decoder, config.pointer)
    if epochs:
        network = fit(config, data.examples, epochs, seed, network if data.fine_tunes else None)
    checkpoint = Checkpoint(config, network.eval(), data.start.references)
    if not data.held_out:
        return checkpoint, {}
    config, figures = validate(checkpoint, data.session, data.held_out)
    return replace(checkpoint, config=config), figures


def _held_out(samples: Sequence[Sample]) -> set[Path]:
    return set(list(by_video(samples))[HOLD_OUT_EVERY - 1 :: HOLD_OUT_EVERY])


def _checkpoint_of(session: Session) -> Checkpoint:
    assert isinstance(session.model, str | Path | Checkpoint)
    return (
        session.model if isinstance(session.model, Checkpoint) else load_checkpoint(session.model)
    )


def _untrained() -> Checkpoint:
    config = ModelConfig(verification=VerificationConfig(), screening=ScreeningConfig())
    # A checkpoint is used on any device, so its reference phrases are embedded at full precision.
    embedder = TextEmbedder(load_encoders(config.encoder, CPU_FP32, {}), CPU_FP32, cache=None)
    return Checkpoint(config, OpenNetwork(config.decoder, config.pointer), embedder.references())
