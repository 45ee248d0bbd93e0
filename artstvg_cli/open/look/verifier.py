"""A vision-language model, asked yes or no about one picture. Any of transformers' will do."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from PIL import Image
from torch import Tensor

from artstvg_cli.errors import ArtstvgError, NotANumberError
from artstvg_cli.open.backbones.pictures import Picture
from artstvg_cli.open.backbones.smolvlm import SmolVlm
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
_TRIAL_COLOURS = {"red": (220, 0, 0), "blue": (0, 0, 220)}
_MIN_YES_OR_NO = 0.5  # the chance that an answer begins with one of them


@dataclass(frozen=True)
class VerifierConfig:
    model: Backbone = SMOL_VLM
    question: str = "Does this picture show {}? Answer yes or no."
    side_px: int = 512  # at half of this, its answers are little better than chance


class Verifier:
    """The usual model is not loaded until it is asked, which with a warm cache may be never."""

    def __init__(self, config: VerifierConfig, runtime: Runtime, name: str | None = None) -> None:
        """`name`, a repository or a folder, stands in for the config's model."""
        self.config, self.runtime, self.name = config, runtime, name
        self._is_usual = not name and config.model == SMOL_VLM
        try:
            if self._is_usual:
                count_parameters(config.model)  # whether it is here, and whole
            else:
                self._require_sound_answers()
        except Exception as error:  # transformers, the hub and torch share no base class
            reason = str(error) if isinstance(error, ArtstvgError) else reason_for(error)
            raise ArtstvgError(
                f"the verifier {name or config.model.repo} cannot be used ({reason}); "
                "--verifier none searches without one"
            ) from error

    def ask(self, rgb: Picture, claims: Sequence[str]) -> list[float]:
        """The logit that the picture shows each claim."""
        return [yes - no for yes, no in self._answers(rgb, claims)]

    @torch.inference_mode()
    def _answers(self, rgb: Picture, claims: Sequence[str]) -> list[tuple[float, float]]:
        """The logits of yes and of no. Half precision can overflow, and then fp32 takes over."""
        for mark in filter(str.strip, self._model.marks):  # a user's text stays text
            claims = [claim.replace(mark, " ") for claim in claims]
        yes, no = map(self._first_tokens, ("yes", "no"))
        answers = [
            (float(x[: len(yes)].logsumexp(0)), float(x[len(yes) :].logsumexp(0)))
            for x in self._model.logits(rgb, [*map(self.config.question.format, claims)], yes + no)
        ]
        if np.isfinite(answers).all():
            return answers
        if self.runtime.dtype == torch.float32:
            raise NotANumberError("the verifier")
        self.runtime = replace(self.runtime, dtype=torch.float32)
        del self._model
        return self._answers(rgb, claims)

    def _require_sound_answers(self) -> None:
        """Only an answer's first token is read, so a model that thinks aloud first is no use."""
        claims = [f"a {colour} circle" for colour in _TRIAL_COLOURS]
        for shown, rgb in _TRIAL_COLOURS.items():
            answers = self._answers(_disc(rgb, self.config.side_px), claims)
            for asked, (yes, no) in zip(_TRIAL_COLOURS, answers, strict=True):
                if math.exp(yes) + math.exp(no) < _MIN_YES_OR_NO:
                    raise ArtstvgError("its answers do not begin with yes or no")
                if (yes > no) != (asked == shown):
                    raise ArtstvgError(f"it is wrong on whether a {shown} circle is {asked}")

    @cached_property
    def _model(self) -> "SmolVlm | _AnyModel":
        if self._is_usual:
            return SmolVlm(self.config.model, self.runtime)
        if self.name and not Path(self.name).exists():
            discard_damaged(self.name)
        return _AnyModel(self.name or str(backbone_folder(self.config.model)), self.runtime)

    def _first_tokens(self, word: str) -> list[int]:
        forms = [space + form for space in ("", " ") for form in (word, word.title())]
        if tokens := {ids[0] for ids in map(self._model.tokenize, forms) if len(ids) == 1}:
            return sorted(tokens)
        raise ArtstvgError(f"it has no token for {word}")


def _disc(rgb: tuple[int, int, int], side_px: int) -> Picture:
    picture = np.full((side_px, side_px, 3), 255, np.uint8)
    cv2.circle(picture, (side_px // 2, side_px // 2), side_px // 3, rgb, cv2.FILLED)
    return picture


class _AnyModel:
    """What `SmolVlm` offers, through transformers."""

    def __init__(self, source: str, runtime: Runtime) -> None:
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self.processor = transformers.AutoProcessor.from_pretrained(source, trust_remote_code=False)
        self.model = transformers.AutoModelForImageTextToText.from_pretrained(
            source, dtype=runtime.dtype, use_safetensors=True, trust_remote_code=False
        ).to(runtime.device)
        pictures = self.processor.image_processor
        if getattr(pictures, "do_image_splitting", False):  # a crop needs no tiles
            pictures.do_image_splitting, pictures.size = False, pictures.max_image_size
        self.marks: list[str] = list(self.processor.tokenizer.get_added_vocab())

    def tokenize(self, text: str) -> list[int]:
        return list(self.processor.tokenizer(text, add_special_tokens=False).input_ids)

    def logits(self, rgb: Picture, questions: Sequence[str], ids: list[int]) -> Iterator[Tensor]:
        """They are log-probabilities, so they also say how likely any other first token is."""
        for question in questions:
            inputs = self.inputs(rgb, question).to(self.model.device, self.model.dtype)
            yield self.model(**inputs, use_cache=False).logits[0, -1].float().log_softmax(0)[ids]

    def inputs(self, rgb: Picture, question: str) -> Any:
        """The template tokenizes too, since only it knows whether it has written a BOS token."""
        content = [
            {"type": "image", "image": Image.fromarray(rgb)},
            {"type": "text", "text": question},
        ]
        can_think = "enable_thinking" in str(self.processor.chat_template)
        return self.processor.apply_chat_template(
            [{"role": "user", "content": content}],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            **({"enable_thinking": False} if can_think else {}),
        )
