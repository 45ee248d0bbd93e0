"""What a search needs from each frozen model. docs/contributing.md shows how to add one.

Pictures and crops may come on the session's device. Every other tensor, in or out, is on the CPU.
A model should be cheap to construct, and load its weights at the first call: with a warm cache,
none may come.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Protocol, runtime_checkable

from torch import Tensor

from artstvg_cli.core.arrays import Picture


class Proposals(NamedTuple):
    """The P boxes that a detector proposes in one picture, before it is given any text."""

    box: Tensor  # [P, 4] corners, as fractions of the picture
    embedding: Tensor  # [P, D] of unit length; the tracker compares these between frames
    # [P, E] whatever else `Detector.logits` needs. The index stores it unread, and E may be 0.
    extras: Tensor


class TextEncoder(Protocol):
    @property
    def name(self) -> str:
        """Names the model in cache keys, so it must change whenever the weights do."""

    def embed_text(self, phrases: Sequence[str]) -> Iterable[Tensor]:
        """Return an embedding [D] of unit length for each phrase, whatever the others are."""


class Detector(TextEncoder, Protocol):
    """An open-vocabulary detector. Its boxes are found once, and scored for any phrase later.

    It may have a `logit_range`: its logits for a faint match, and for a confident one.
    """

    def detect(self, pictures: Tensor) -> list[Proposals]:
        """Propose at least one box in each of the uint8 RGB pictures [N, H, W, 3]."""

    def logits(self, embedding: Tensor, extras: Tensor, text: Tensor) -> Tensor:
        """Score boxes, given as [..., D] and [..., E], for phrases [N, D]. Returns [..., N]."""


@runtime_checkable
class TilingDetector(Detector, Protocol):
    """A detector that can also be shown parts of a picture, so that small objects are found."""

    def input_px(self, width_px: int, height_px: int) -> tuple[int, int]:
        """Return the width and height to which `detect` resizes a picture of this size."""

    def detect_tiles(self, tiles: Tensor) -> list[Proposals]:
        """As `detect`, but at about the tiles' own size, which is from 192 to 768 px a side."""


class IncrementalDetection(Protocol):
    """Detection on the consecutive frames of one video, reusing work on what has not changed."""

    def __call__(self, rgb: Picture) -> tuple[Proposals, bool]:
        """Return the frame's proposals, and whether they depend on no earlier frame."""

    def reset(self) -> None:
        """Make the next frame depend on no earlier one."""


@runtime_checkable
class SupportsIncremental(Protocol):
    """An optional ability of a detector, which saves time on a CPU."""

    def incremental(self, objectness: Callable[[Proposals], Tensor]) -> IncrementalDetection:
        """`objectness` gives the logit [P] that each proposal is an object at all."""


class ImageText(TextEncoder, Protocol):
    """A model that embeds crops and phrases in one space, as CLIP does."""

    @property
    def side_px(self) -> int:
        """The side of the square crops that it takes."""

    @property
    def frames(self) -> int:
        """How many crops go into one embedding: 1, or for a video model the length of a clip."""

    @property
    def width(self) -> int:
        """The length D of an embedding."""

    def embed_images(self, crops: Tensor) -> Tensor:
        """Embed uint8 RGB crops [N, frames, side, side, 3]. Returns [N, D] of unit length."""


class VideoModel(Protocol):
    """A model that embeds the movement in a short clip. It needs no text."""

    @property
    def name(self) -> str:
        """Names the model in cache keys, so it must change whenever the weights do."""

    @property
    def side_px(self) -> int:
        """The side of the square frames that it takes."""

    @property
    def frames(self) -> int:
        """How many frames a clip has."""

    def embed_clips(self, clips: Tensor) -> Tensor:
        """Embed uint8 RGB clips [N, frames, side, side, 3]. Returns [N, D]."""


class Verifier(Protocol):
    """A model that says whether a picture shows what a phrase describes."""

    @property
    def name(self) -> str | None:
        """Names the model in cache keys. With None, its verdicts are not cached."""

    @property
    def side_px(self) -> int:
        """The side of the square picture that it takes."""

    def ask(self, rgb: Picture, claims: Sequence[str]) -> list[float]:
        """Return, for each claim, the logit that the picture shows it."""


@runtime_checkable
class BatchingVerifier(Protocol):
    """An optional ability of a verifier, which saves time on a GPU."""

    def ask_batch(self, asked: Sequence[tuple[Picture, str]]) -> list[float]:
        """As `ask`, for pairs of a picture and a claim."""


class Encoders(NamedTuple):
    """The models that describe a video's tracks and a query's phrases."""

    detector: Detector
    appearance: ImageText  # sees one crop of a track
