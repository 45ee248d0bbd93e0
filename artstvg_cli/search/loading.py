"""Puts the default model together: a checkpoint, and an adapter for each frozen model."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from artstvg_cli.core.request import Quality
from artstvg_cli.index.config import EncoderConfig
from artstvg_cli.index.store import Index
from artstvg_cli.index.tracker import BoxTracker, Tracker
from artstvg_cli.models.owl_vit import OwlVit
from artstvg_cli.models.protocols import Detector, Encoders, ImageText, Verifier, VideoModel
from artstvg_cli.models.siglip import Siglip
from artstvg_cli.models.vjepa import VJepa
from artstvg_cli.models.vlm import VlmVerifier
from artstvg_cli.query.embedding import TextEmbedder
from artstvg_cli.runtime.cache import Cache
from artstvg_cli.runtime.device import Runtime
from artstvg_cli.runtime.hub import announce_downloads
from artstvg_cli.runtime.locate import shipped_weights
from artstvg_cli.search.checkpoint import Checkpoint
from artstvg_cli.search.config import VerificationConfig
from artstvg_cli.search.grounder import OpenGrounder
from artstvg_cli.search.when.actions import ActionConfig, load_head
from artstvg_cli.search.when.watcher import ActionModel
from artstvg_cli.search.wiring import Models

T = TypeVar("T")


@dataclass(frozen=True)
class ModelChoice:
    """The models that a user gave in place of the checkpoint's own."""

    detector: Detector | None = None
    appearance: ImageText | None = None
    verifier: Verifier | str | None = None  # a text is a repository, a folder, or "none"
    tracker: Tracker | None = None


def load_encoders(
    config: EncoderConfig,
    runtime: Runtime,
    loaded: dict[Hashable, Any],
    keeps_text_towers: bool = False,
) -> Encoders:
    """`loaded` holds the adapters that were made before. New ones are added to it."""
    patches, keeps = (config.min_patches, config.max_patches), keeps_text_towers
    return Encoders(
        _once(loaded, OwlVit, config.detector, runtime, patches, keeps),
        _once(loaded, Siglip, config.appearance, runtime, config.appearance_px, keeps),
    )


def load_video_model(
    config: ActionConfig, runtime: Runtime, loaded: dict[Hashable, Any]
) -> VideoModel:
    announce_downloads([config.model])
    return _once(loaded, VJepa, config.model, runtime, config.side_px, config.frames)


def load_open_grounder(
    checkpoint: Checkpoint,
    choice: ModelChoice,
    quality: Quality,
    runtime: Runtime,
    cache: Cache | None,
    loaded: dict[Hashable, Any],
    keeps_text_towers: bool,
) -> OpenGrounder:
    config, verifier = checkpoint.config, choice.verifier
    verification = config.verification
    if verifier == "none" or (quality == "fast" and not verifier):
        verification = None
    elif verifier:
        verification = verification or VerificationConfig()

    def load_verifier() -> Verifier:
        assert verification
        if verifier and not isinstance(verifier, str):
            return verifier
        return _once(loaded, VlmVerifier, verification.verifier, runtime, verifier)

    def load_actions() -> ActionModel:
        head = _once(loaded, load_head, shipped_weights("actions"))
        return ActionModel(load_video_model(head.config, runtime, loaded), head)

    given = choice.detector, choice.appearance
    needed = [b for b, model in zip(config.encoder.backbones, given, strict=True) if not model]
    if verification and not verifier:
        needed.append(verification.verifier.model)
    announce_downloads(needed)

    config = replace(config, encoder=config.encoder.at(quality), verification=verification)
    if choice.detector or choice.appearance or quality == "best":
        config = replace(config, screening=None)  # its bound holds only for the usual models
    usual = load_encoders(config.encoder, runtime, loaded, keeps_text_towers)
    encoders = usual._replace(
        detector=choice.detector or usual.detector, appearance=choice.appearance or usual.appearance
    )
    embedder = TextEmbedder(encoders, runtime, cache)
    references = embedder.references(checkpoint.references, usual)
    tracker = choice.tracker or BoxTracker()
    index = Index(config.encoder, encoders, tracker, references.nouns.detector, runtime, cache)
    checkpoint = replace(checkpoint, config=config, references=references)
    return OpenGrounder(
        Models(checkpoint, index, load_verifier, load_actions, quality == "best"), embedder
    )


def _once(loaded: dict[Hashable, Any], make: Callable[..., T], *arguments: Any) -> T:
    if (key := (make, *arguments)) not in loaded:
        loaded[key] = make(*arguments)
    model: T = loaded[key]
    return model
