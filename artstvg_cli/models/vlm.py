"""A vision-language model as a `Verifier`. It is asked yes or no."""

import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from artstvg_cli.core.arrays import Picture
from artstvg_cli.errors import ArtstvgError, NotANumberError
from artstvg_cli.models.chat_model import ChatModel
from artstvg_cli.models.smolvlm import SmolVlm
from artstvg_cli.runtime.device import Runtime
from artstvg_cli.runtime.hub import (
    Backbone,
    backbone_folder,
    count_parameters,
    discard_damaged,
    reason_for,
)

SMOL_VLM = Backbone(
    "HuggingFaceTB/SmolVLM2-500M-Video-Instruct", "4cde9d208e19519c36917aa170fffc7e381aa0ad"
)
_SIDE_PX = 512  # its own; at half of this, its answers are little better than chance
_TRIAL_COLOURS = {"red": (220, 0, 0), "blue": (0, 0, 220)}
_MIN_YES_OR_NO = 0.5  # the chance that an answer begins with one of those two words


@dataclass(frozen=True)
class VerifierConfig:
    model: Backbone = SMOL_VLM
    question: str = "Does this picture show {}? Answer yes or no."
    side_px: int = _SIDE_PX


class VlmVerifier:
    """The default model is loaded at its first question, which a warm cache may never ask.

    Any other is loaded at once, by transformers, and has to pass a short trial.
    """

    def __init__(self, config: VerifierConfig, runtime: Runtime, source: str | None = None) -> None:
        """`source` is a repository or a folder to use in place of the config's model."""
        self.config, self.runtime, self.source = config, runtime, source
        self.side_px = config.side_px
        # A source has no pinned revision, so its verdicts cannot be cached.
        self.name = None if source else str(config)
        self._is_default = not source and (config.model, config.side_px) == (SMOL_VLM, _SIDE_PX)
        self._loading: Future[SmolVlm] | None = None
        try:
            if self._is_default:
                count_parameters(config.model)  # downloads it, and checks that it opens
            else:
                self._require_sound_answers()
        except Exception as error:  # transformers, the hub and torch share no base class
            raise self._unusable(error) from error

    def ask(self, rgb: Picture, claims: Sequence[str]) -> list[float]:
        self.load()
        return [yes - no for yes, no in self._answers(rgb, claims)]

    def ask_batch(self, asked: Sequence[tuple[Picture, str]]) -> list[float]:
        self.load()

        def run() -> Tensor:
            return self._model.next_tokens([(rgb, self._question(claim)) for rgb, claim in asked])

        return [yes - no for yes, no in self._yes_and_no(run)]

    def load(self) -> None:
        try:
            _ = self._model
        except Exception as error:
            raise self._unusable(error) from error

    def start_loading(self) -> None:
        """Load on a thread, if that has not begun. MPS cannot be shared between threads."""
        if not (self._loading or "_model" in vars(self) or self.runtime.device.type == "mps"):
            pool = ThreadPoolExecutor(1)
            self._loading = pool.submit(SmolVlm, self.config.model, self.runtime)
            pool.shutdown(wait=False)

    @cached_property
    def _model(self) -> SmolVlm | ChatModel:
        if self._is_default:
            loading, self._loading = self._loading, None
            return loading.result() if loading else SmolVlm(self.config.model, self.runtime)
        if self.source and not Path(self.source).exists():
            discard_damaged(self.source)
        return ChatModel(self.source or str(backbone_folder(self.config.model)), self.runtime)

    def _question(self, claim: str) -> str:
        for token in self._model.special_tokens:  # so that a user's text stays text
            claim = claim.replace(token, " ")
        return self.config.question.format(claim)

    def _answers(self, rgb: Picture, claims: Sequence[str]) -> list[tuple[float, float]]:
        return self._yes_and_no(lambda: self._model.next_token(rgb, [*map(self._question, claims)]))

    @torch.inference_mode()
    def _yes_and_no(self, run: Callable[[], Iterable[Tensor]]) -> list[tuple[float, float]]:
        """Return the log-probabilities of yes and of no. An overflow is retried in fp32."""
        yes, no = map(self._token_ids, ("yes", "no"))
        answers = [(float(x[yes].logsumexp(0)), float(x[no].logsumexp(0))) for x in run()]
        if np.isfinite(answers).all():
            return answers
        if self.runtime.dtype == torch.float32:
            raise NotANumberError("the verifier")
        self.runtime = replace(self.runtime, dtype=torch.float32, int8=False)
        del self._model
        return self._yes_and_no(run)

    def _token_ids(self, word: str) -> list[int]:
        """Return the single tokens that spell a word, with or without a capital and a space."""
        forms = [space + form for space in ("", " ") for form in (word, word.title())]
        if tokens := {ids[0] for ids in map(self._model.tokenize, forms) if len(ids) == 1}:
            return sorted(tokens)
        raise ArtstvgError(f"it has no token for {word}")

    def _require_sound_answers(self) -> None:
        """Only an answer's first token is read, so a model that thinks aloud first is no use."""
        claims = [f"a {colour} circle" for colour in _TRIAL_COLOURS]
        for shown, rgb in _TRIAL_COLOURS.items():
            answers = self._answers(_disc(rgb, self.side_px), claims)
            for asked, (yes, no) in zip(_TRIAL_COLOURS, answers, strict=True):
                if math.exp(yes) + math.exp(no) < _MIN_YES_OR_NO:
                    raise ArtstvgError("its answers do not begin with yes or no")
                if (yes > no) != (asked == shown):
                    raise ArtstvgError(f"it is wrong on whether a {shown} circle is {asked}")

    def _unusable(self, error: Exception) -> ArtstvgError:
        reason = str(error) if isinstance(error, ArtstvgError) else reason_for(error)
        return ArtstvgError(
            f"the verifier {self.source or self.config.model.repo} cannot be used ({reason}); "
            "--verifier none searches without one"
        )


def _disc(rgb: tuple[int, int, int], side_px: int) -> Picture:
    picture = np.full((side_px, side_px, 3), 255, np.uint8)
    cv2.circle(picture, (side_px // 2, side_px // 2), side_px // 3, rgb, cv2.FILLED)
    return picture
