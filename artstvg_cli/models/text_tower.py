"""The text towers of CLIP and SigLIP, and their tokenizers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import torch
import torch.nn.functional as F
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors
from torch import Tensor

from artstvg_cli.models import transformer
from artstvg_cli.models.transformer import SIGLIP_EPS, Family
from artstvg_cli.models.weights import open_weights
from artstvg_cli.runtime.device import Runtime
from artstvg_cli.runtime.hub import Backbone, backbone_folder, damaged

_CALIBRATION = ["a photo of something", "two people walk past a parked van and look around"]
_CLIP_WORDS = r"'s|'t|'re|'ve|'m|'ll|'d|\p{L}+|\p{N}|[^\s\p{L}\p{N}]+"


class TextTower:
    def __init__(
        self, backbone: Backbone, family: Family, runtime: Runtime, prefix: str = ""
    ) -> None:
        """`prefix` is what the names of its tensors begin with."""
        self.is_clip, self.device = family == "clip", runtime.device
        if self.is_clip:  # it runs for less time than int8 takes to set up
            runtime = replace(runtime, int8=False)
        with open_weights(backbone, runtime, "text") as weights:
            text = weights / f"{prefix}text_model"
            self.words = text.mapped("embeddings.token_embedding.weight")
            self.positions = text.tensor("embeddings.position_embedding.weight")
            self.blocks = transformer.blocks_of(text, family, transformer.heads_of(weights, "text"))
            self.norm = text.norm("final_layer_norm", 1e-5 if self.is_clip else SIGLIP_EPS)
            self.project = weights.linear(
                f"{prefix}text_projection" if self.is_clip else "text_model.head"
            )
        self.tokenizer = load_tokenizer(backbone, self.is_clip)
        weights.calibrate(lambda: self._embed([*map(self.tokenize, _CALIBRATION)]))

    def __call__(self, phrases: Sequence[str]) -> Iterator[Tensor]:
        """Yield unit embeddings [D]. A phrase that is too long gets the mean of its pieces'.

        Each phrase runs alone, so that not even its rounding depends on the other phrases.
        """
        for phrase in phrases:
            pieces = list(pieces_that_fit(phrase, self.tokenize, len(self.positions)))
            total = torch.stack([len(ids) * self._embed([ids])[0] for ids in pieces]).sum(0)
            yield F.normalize(total, dim=0)

    def tokenize(self, phrase: str) -> list[int]:
        return list(self.tokenizer.encode(phrase).ids)

    def _embed(self, pieces: Sequence[list[int]]) -> Tensor:
        # CLIP is causal, and pools at its end token. SigLIP pools at its last position, and was
        # trained on text padded with its end token.
        length = max(map(len, pieces)) if self.is_clip else len(self.positions)
        ids = torch.tensor([ids + ids[-1:] * (length - len(ids)) for ids in pieces])
        x = self.words[ids].to(self.device) + self.positions[:length]
        x = transformer.run_blocks(self.blocks, x, is_causal=self.is_clip)
        pooled_at = [len(ids) - 1 if self.is_clip else -1 for ids in pieces]
        return F.normalize(self.project(self.norm(x[range(len(x)), pooled_at])).float()).cpu()


def pieces_that_fit(
    phrase: str, tokenize: Callable[[str], list[int]], limit: int
) -> Iterator[list[int]]:
    """Token ids of `phrase`, halved between words until each piece fits, so no tail is dropped."""
    ids, words = tokenize(phrase), phrase.split()
    if len(ids) <= limit or len(words) < 2:
        yield [*ids[:-1][: limit - 1], ids[-1]]
        return
    for half in (words[: len(words) // 2], words[len(words) // 2 :]):
        yield from pieces_that_fit(" ".join(half), tokenize, limit)


def load_tokenizer(backbone: Backbone, is_clip: bool = False) -> Tokenizer:
    folder = backbone_folder(backbone)
    try:
        return (_clip_tokenizer if is_clip else _tokenizer)(folder)
    except Exception as error:  # tokenizers raises nothing narrower
        raise damaged(backbone) from error


def _tokenizer(folder: Path) -> Tokenizer:
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def _clip_tokenizer(folder: Path) -> Tokenizer:
    """OWL-ViT comes with only a vocabulary and its merges."""
    files = (str(folder / name) for name in ("vocab.json", "merges.txt"))
    tokenizer = Tokenizer(models.BPE.from_file(*files, end_of_word_suffix="</w>"))
    tokenizer.normalizer = normalizers.Sequence([normalizers.NFC(), normalizers.Lowercase()])
    words = pre_tokenizers.Split(Regex(_CLIP_WORDS), "removed", invert=True)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [words, pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)]
    )
    marks = [(mark, tokenizer.get_vocab()[mark]) for mark in ("<|endoftext|>", "<|startoftext|>")]
    tokenizer.post_processor = processors.BertProcessing(*marks)
    return tokenizer
