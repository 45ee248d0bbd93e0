"""A clip's loss (paper §3.5)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from artstvg_cli.cascade.losses import boundary_bumps, boundary_kl
from artstvg_cli.paper.fusion import grid_cells
from artstvg_cli.paper.network import PaperNetwork, Words
from artstvg_cli.paper.training.recipe import LossConfig, Recipe
from artstvg_cli.runtime import box_ops

TERMS = ("kl", "l1", "iou", "inside", "alignment", "velocity")
_RARE_LOGIT = -3.0  # few cells are on the target
_MIN_SIDE = 0.01  # of the picture; a frame outside the event has a box of no size


class Objective(nn.Module):
    """The loss as a module, because DistributedDataParallel needs it all in one `forward`."""

    def __init__(self, network: PaperNetwork, recipe: Recipe) -> None:
        super().__init__()
        self.network, self.recipe = network, recipe

    def forward(self, rgb: Tensor, ids: Tensor, inside: Tensor, box: Tensor) -> Tensor:
        """A `Clip` with its sentences' token ids, to the weighted TERMS [6]."""
        network, config = self.network, self.recipe.loss
        words = network.encode_text(ids)

        def encode(rgb: Tensor, features: Tensor) -> Tensor:
            return network.fuse(network.encode_frames(rgb), Words(features, words.valid))

        if size := self.recipe.run.checkpoint_frames:
            pieces = (rgb[t : t + size + 1] for t in range(0, len(rgb) - 1, size))
            fused = torch.cat(
                [checkpoint(encode, x, words.features, use_reentrant=False) for x in pieces], 1
            )
        else:
            fused = encode(rgb, words.features)
        stride_px = network.config.appearance.stride_px
        grid = -(-rgb.shape[1] // stride_px), -(-rgb.shape[2] // stride_px)
        guess, _ = network.decode(fused, grid, words, every_block=True)
        blocks = slice(None) if config.every_block else slice(-1, None)
        with torch.autocast(rgb.device.type, enabled=False):
            outputs = zip(guess.box[blocks], guess.timing[blocks], strict=True)
            terms = torch.stack([loss_terms(*x, inside, box, config) for x in outputs]).sum(0)
            alignment = alignment_loss(fused.float(), grid, words.valid, inside, box)
            velocity = velocity_loss(fused.float(), grid, network.config.fps, inside, box)
            stand_ins = torch.stack([config.alignment * alignment, config.velocity * velocity])
            return torch.cat([terms, stand_ins])


def loss_terms(
    box: Tensor, timing: Tensor, inside: Tensor, true_box: Tensor, config: LossConfig
) -> Tensor:
    """One block's `box` [B, T, 4] and `timing` [B, T, 3], to the first four TERMS, weighted."""
    guess, truth = box[inside], true_box[inside]  # boxes are labelled only during the event
    predicted, target = (
        torch.cat([box_ops.centre(x), box_ops.size(x)], -1) for x in (guess, truth)
    )
    overlap = box_ops.generalised_iou if config.generalised_iou else box_ops.iou
    is_target_first = config.kl_form == "target_first"
    terms = (
        boundary_kl(
            timing[..., :2], boundary_bumps(inside), torch.ones_like(inside), is_target_first
        ),
        F.smooth_l1_loss(predicted, target, reduction="none", beta=config.l1_beta).sum(-1).mean(),
        (1 - overlap(guess, truth)).mean(),
        F.binary_cross_entropy_with_logits(timing[..., 2], inside.float()),
    )
    return torch.stack([getattr(config, name) * x for name, x in zip(TERMS, terms, strict=False)])


def alignment_loss(
    fused: Tensor, grid: tuple[int, int], is_word: Tensor, inside: Tensor, box: Tensor
) -> Tensor:
    """Asks a visual token to resemble the sentence as far as the target covers its cell.

    It adds no parameter. From scratch, the box losses alone take very long to tie words to things.
    """
    cells = grid_cells(*grid, fused.device)
    visual, text = fused.split([2 * len(cells), is_word.shape[1]], 2)  # [B, T, 2A or N, C]
    sentence = torch.einsum("btnc,bn->btc", text, is_word / is_word.sum(1, keepdim=True))
    logits = torch.einsum("btac,btc->bta", visual, sentence) / fused.shape[-1] ** 0.5
    covered = _covered(cells, inside, box)
    return F.binary_cross_entropy_with_logits(logits + _RARE_LOGIT, covered.tile(2))


def velocity_loss(
    fused: Tensor, grid: tuple[int, int], fps: float, inside: Tensor, box: Tensor
) -> Tensor:
    """Asks two channels of the target's motion tokens for its velocity, in box sizes a second.

    It adds no parameter. From scratch, the other losses seldom teach which way a thing moves.
    """
    cells = grid_cells(*grid, fused.device)
    guess = fused[:, 1:, len(cells) : 2 * len(cells), :2]  # [B, T - 1, A, 2]
    size = box_ops.size(box[:, 1:]).clamp(min=_MIN_SIDE)
    velocity = box_ops.centre(box).diff(dim=1) * fps / size  # [B, T - 1, 2]
    weight = _covered(cells, inside[:, 1:] & inside[:, :-1], box[:, 1:])
    error = F.smooth_l1_loss(guess, velocity[:, :, None].expand_as(guess), reduction="none")
    return (weight * error.sum(-1)).sum() / weight.sum().clamp(min=1)


def _covered(cells: Tensor, inside: Tensor, box: Tensor) -> Tensor:
    """Return the share [B, T, A] of each cell that the target covers."""
    return box_ops.intersection(box[:, :, None], cells) / box_ops.area(cells) * inside[..., None]
