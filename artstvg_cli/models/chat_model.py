"""An image-text-to-text model of transformers, run as far as the first token of its answer."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from PIL import Image
from torch import Tensor

from artstvg_cli.core.arrays import Picture
from artstvg_cli.runtime.device import Runtime, keep_freed_memory

# These have plain positions and a plain key-value cache, so a prompt can be run in two parts.
_SHARES_PICTURE = "smolvlm", "idefics3"


class ChatModel:
    def __init__(self, source: str, runtime: Runtime) -> None:
        import transformers  # it takes seconds, and the default verifier does without it

        keep_freed_memory()
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self.processor = transformers.AutoProcessor.from_pretrained(source, trust_remote_code=False)
        self.model = transformers.AutoModelForImageTextToText.from_pretrained(
            source, dtype=runtime.dtype, use_safetensors=True, trust_remote_code=False
        ).to(runtime.device)
        pictures = self.processor.image_processor
        if getattr(pictures, "do_image_splitting", False):  # a crop needs no tiles
            pictures.do_image_splitting, pictures.size = False, pictures.max_image_size
        added_tokens = self.processor.tokenizer.get_added_vocab()
        self.special_tokens: list[str] = [token for token in added_tokens if token.strip()]

    def tokenize(self, text: str) -> list[int]:
        return list(self.processor.tokenizer(text, add_special_tokens=False).input_ids)

    def next_token(self, rgb: Picture, questions: Sequence[str]) -> Iterator[Tensor]:
        """Yield the log-probabilities [vocabulary] of the first token of each question's answer."""
        prompts = (self.prompt([(rgb, question)]) for question in questions)
        if self.model.config.model_type in _SHARES_PICTURE:
            outputs = self._run_sharing_picture(prompts)
        else:
            outputs = (self.model(**prompt, use_cache=False) for prompt in prompts)
        return (output.logits[0, -1].float().log_softmax(0).cpu() for output in outputs)

    def next_tokens(self, asked: Sequence[tuple[Picture, str]]) -> Tensor:
        """The same for N pairs of a picture and a question, in one batch: [N, vocabulary]."""
        prompts = self.prompt(asked)
        logits = self.model(**prompts, use_cache=False).logits  # [N, tokens, vocabulary]
        last: Tensor = logits[range(len(asked)), prompts.attention_mask.sum(1) - 1]
        return last.float().log_softmax(1).cpu()

    def prompt(self, asked: Sequence[tuple[Picture, str]]) -> Any:
        """The chat template tokenizes too, since only it knows whether it wrote a BOS token."""
        contents = (
            [{"type": "image", "image": Image.fromarray(rgb)}, {"type": "text", "text": question}]
            for rgb, question in asked
        )
        can_think = "enable_thinking" in str(self.processor.chat_template)
        return self.processor.apply_chat_template(
            [[{"role": "user", "content": content}] for content in contents],
            # Padding comes after the question, where no model's positions or attention see it.
            processor_kwargs={"padding": len(asked) > 1, "padding_side": "right"},
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            **({"enable_thinking": False} if can_think else {}),
        ).to(self.model.device, self.model.dtype)

    def _run_sharing_picture(self, prompts: Iterable[Any]) -> Iterator[Any]:
        """Run the picture once, which is most of the work, and then each question after it.

        A lone question is split in the same place, so its rounding does not depend on the others.
        """
        from transformers import DynamicCache

        cache = DynamicCache(config=self.model.config)
        run = partial(self.model, cache=cache, use_cache=True, logits_to_keep=1)
        for prompt in prompts:
            ids = prompt.input_ids  # [1, N]
            split = int((ids[0] == self.model.config.image_token_id).nonzero().max()) + 1
            if not cache.get_seq_length():
                run(input_ids=ids[:, :split], pixel_values=prompt.pixel_values)
            yield run(input_ids=ids[:, split:])
            cache.crop(split - ids.shape[1])
