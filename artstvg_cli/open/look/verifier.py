"""A vision-language model, asked yes or no about one picture. Any of transformers' will do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from artstvg_cli.errors import ArtstvgError
from artstvg_cli.open.backbones.pictures import Picture, calibration_card
from artstvg_cli.open.backbones.smolvlm import SmolVlm
from artstvg_cli.runtime.device import Runtime
from artstvg_cli.runtime.hub import Backbone, backbone_folder, count_parameters, reason_for

SMOL_VLM = Backbone(
    "HuggingFaceTB/SmolVLM2-500M-Video-Instruct", "4cde9d208e19519c36917aa170fffc7e381aa0ad"
)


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
        if not name and config.model == SMOL_VLM:
            count_parameters(config.model)  # whether it is here, and whole
            return
        source = name or str(backbone_folder(config.model))
        try:
            self._model = _AnyModel(source, runtime)
            next(self.ask(calibration_card(config.side_px), ["a disc"]))
        except Exception as error:  # transformers, the hub and torch share no base class
            raise ArtstvgError(f"{source} could not be loaded ({reason_for(error)})") from error

    @torch.inference_mode()
    def ask(self, rgb: Picture, claims: Sequence[str]) -> Iterator[float]:
        """The logit that the picture shows each claim."""
        for mark in filter(str.strip, self._model.marks):  # a user's text stays text
            claims = [claim.replace(mark, " ") for claim in claims]
        yes, no = map(self._first_tokens, ("yes", "no"))
        for x in self._model.logits(rgb, [*map(self.config.question.format, claims)], yes + no):
            yield float(x[: len(yes)].logsumexp(0) - x[len(yes) :].logsumexp(0))

    @cached_property
    def _model(self) -> "SmolVlm | _AnyModel":
        return SmolVlm(self.config.model, self.runtime)

    def _first_tokens(self, word: str) -> list[int]:
        forms = [space + form for space in ("", " ") for form in (word, word.title())]
        return sorted({ids[0] for ids in map(self._model.tokenize, forms) if len(ids) == 1})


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
        for question in questions:
            content = [{"type": "image"}, {"type": "text", "text": question}]
            prompt = self.processor.apply_chat_template(
                [{"role": "user", "content": content}], add_generation_prompt=True
            )
            inputs: Any = self.processor(text=[prompt], images=[[rgb]], return_tensors="pt")
            inputs = inputs.to(self.model.device, self.model.dtype)
            yield self.model(**inputs, use_cache=False).logits[0, -1, ids].float()
