"""A vision-language model, asked yes or no about one picture. Any of transformers' will do."""

from dataclasses import dataclass
from typing import Any

import torch

from artstvg_cli.errors import ArtstvgError
from artstvg_cli.open.backbones.pictures import Picture, calibration_card
from artstvg_cli.runtime.device import Runtime
from artstvg_cli.runtime.hub import Backbone, backbone_folder, reason_for

SMOL_VLM = Backbone(
    "HuggingFaceTB/SmolVLM2-500M-Video-Instruct", "4cde9d208e19519c36917aa170fffc7e381aa0ad"
)


@dataclass(frozen=True)
class VerifierConfig:
    model: Backbone = SMOL_VLM
    question: str = "Does this picture show {}? Answer yes or no."
    side_px: int = 512  # at half of this, its answers are little better than chance


class Verifier:
    def __init__(self, config: VerifierConfig, runtime: Runtime, name: str | None = None) -> None:
        """`name`, a repository or a folder, stands in for the config's model."""
        self.config, source = config, name or backbone_folder(config.model)
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            self.processor = transformers.AutoProcessor.from_pretrained(
                source, trust_remote_code=False
            )
            self.model = transformers.AutoModelForImageTextToText.from_pretrained(
                source, dtype=runtime.dtype, use_safetensors=True, trust_remote_code=False
            ).to(runtime.device)
            pictures = self.processor.image_processor
            if getattr(pictures, "do_image_splitting", False):  # a crop needs no tiles
                pictures.do_image_splitting, pictures.size = False, pictures.max_image_size
            self._yes, self._no = map(self._first_tokens, ("yes", "no"))
            if name:  # whether it takes a question at all
                self.ask(calibration_card(config.side_px), "a disc")
        except Exception as error:  # transformers, the hub and torch share no base class
            raise ArtstvgError(f"{source} could not be loaded ({reason_for(error)})") from error

    @torch.inference_mode()
    def ask(self, rgb: Picture, claim: str) -> float:
        """The logit that the picture shows the claim."""
        for mark in self.processor.tokenizer.get_added_vocab():  # a user's text stays text
            claim = claim.replace(mark, " ") if mark.strip() else claim
        content = [{"type": "image"}, {"type": "text", "text": self.config.question.format(claim)}]
        prompt = self.processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True
        )
        inputs: Any = self.processor(text=[prompt], images=[[rgb]], return_tensors="pt")
        inputs = inputs.to(self.model.device, self.model.dtype)
        logits = self.model(**inputs, use_cache=False).logits[0, -1].float()
        return float(logits[self._yes].logsumexp(0) - logits[self._no].logsumexp(0))

    def _first_tokens(self, word: str) -> list[int]:
        forms = [space + form for space in ("", " ") for form in (word, word.title())]
        encoded = self.processor.tokenizer(forms, add_special_tokens=False).input_ids
        return sorted({ids[0] for ids in encoded if len(ids) == 1})
