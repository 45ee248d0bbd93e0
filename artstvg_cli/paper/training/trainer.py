"""A run's state: the weights and the optimiser. It takes steps, and is saved and restored."""

from collections.abc import Sequence
from contextlib import nullcontext
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from timm.optim import Muon
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel
from torch.optim.swa_utils import get_ema_multi_avg_fn

from artstvg_cli.errors import ArtstvgError
from artstvg_cli.paper.checkpoint import PaperModel
from artstvg_cli.paper.network import BACKBONES, PaperNetwork, token_ids
from artstvg_cli.paper.training.clips import Clip
from artstvg_cli.paper.training.objective import TERMS, Objective
from artstvg_cli.paper.training.recipe import Recipe, TrainingConfig
from artstvg_cli.runtime.device import Runtime
from artstvg_cli.runtime.distributed import ProcessGroup
from artstvg_cli.runtime.storage import prefixed, read_tensors, reading, under, write_tensors


class Trainer:
    def __init__(
        self,
        start: PaperModel,
        recipe: Recipe,
        steps: int,
        runtime: Runtime,
        processes: ProcessGroup,
    ) -> None:
        self.config, self.steps, self.runtime, self.processes = (
            recipe.training,
            steps,
            runtime,
            processes,
        )
        self.network, self.tokenizer = start.network.to(runtime.device).train(), start.tokenizer
        self.averaged = deepcopy(self.network).eval() if self.config.ema else self.network
        self.done = 0  # steps
        self.unreadable: dict[str, str] = {}  # as met by this process
        self.optimiser = _optimiser(self.network, self.config)
        self.scaler = torch.amp.GradScaler(runtime.device.type, enabled=runtime.dtype == torch.half)
        self.objective: Any = Objective(self.network, recipe)
        if processes.size > 1:
            self.objective = DistributedDataParallel(self.objective, broadcast_buffers=False)

    @property
    def model(self) -> PaperModel:
        return PaperModel(self.averaged.eval(), self.tokenizer, self.done)

    def step(self, clips: Sequence[Clip]) -> dict[str, float]:
        """Learn from this process's share of a batch. Clips differ in size, so each runs alone."""
        config, device = self.config, self.runtime.device
        rates = self._set_rates()
        self.network.train()
        terms = torch.zeros(len(TERMS), device=device)
        for place, clip in enumerate(clips):
            # Dropout then depends on neither the number of processes nor where a run resumed.
            number = (
                self.done * config.batch_clips + place * self.processes.size + self.processes.rank
            )
            torch.manual_seed(hash((config.seed, number)))
            self.unreadable |= clip.unreadable
            ids = token_ids(self.tokenizer, clip.sentences, self.network.config.text.tokens)
            inputs = (
                x.to(device, non_blocking=True) for x in (clip.rgb, ids, clip.inside, clip.box)
            )
            waits = self.processes.size > 1 and place + 1 < len(clips)
            with self.objective.no_sync() if waits else nullcontext():
                with self.runtime.autocast():
                    loss = self.objective(*inputs) / len(clips)
                self.scaler.scale(loss.sum()).backward()
            terms += loss.detach()
        self.scaler.unscale_(self.optimiser)
        norm = torch.nn.utils.clip_grad_norm_(self.network.parameters(), config.clip_norm)
        if not (norm.isfinite() or self.scaler.is_enabled()):  # the scaler skips such steps
            raise ArtstvgError(
                f"training diverged at step {self.done + 1}; lower the learning rate"
            )
        self.scaler.step(self.optimiser)
        self.scaler.update()
        self.optimiser.zero_grad()
        self.done += 1
        if config.ema:
            # A slow average would remember the random start for thousands of steps.
            average = get_ema_multi_avg_fn(min(config.ema, self.done / (self.done + 9)))
            average([*self.averaged.parameters()], [*self.network.parameters()], self.done)
        mean = torch.tensor(self.processes.all_gather(terms.tolist())).mean(0).tolist()
        losses = {f"loss/{name}": value for name, value in zip(TERMS, mean, strict=True)}
        return losses | {"loss/total": sum(mean), "gradient_norm": float(norm), "rate": rates[0]}

    def save(self, path: Path, identity: dict[str, Any]) -> None:
        """Every process calls this, and the main one writes."""
        self.unreadable = self.processes.merge_dicts(self.unreadable)
        if not self.processes.is_main:
            return
        tensors: dict[str, Tensor] = prefixed("network.", self.network.state_dict())
        if self.config.ema:
            tensors |= prefixed("averaged.", self.averaged.state_dict())
        for index, moments in self.optimiser.state_dict()["state"].items():
            state = {name: value for name, value in moments.items() if isinstance(value, Tensor)}
            tensors |= prefixed(f"optimiser.{index}.", state)
        header = {"preset": "paper-run", "identity": identity, "steps": self.done}
        header |= {"scaler": self.scaler.state_dict(), "unreadable": self.unreadable}
        write_tensors(path, header, tensors)

    def restore(self, path: Path) -> None:
        with reading(path) as header:
            tensors = read_tensors(path)
            self.network.load_state_dict(under("network.", tensors))
            if self.config.ema:
                self.averaged.load_state_dict(under("averaged.", tensors))
            moments: dict[int, dict[str, Tensor]] = {}
            for name, value in under("optimiser.", tensors).items():
                index, moment = name.split(".")
                moments.setdefault(int(index), {})[moment] = value.clone()
            self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})
            if header["scaler"]:
                self.scaler.load_state_dict(header["scaler"])
            self.done, self.unreadable = header["steps"], header["unreadable"]

    def _set_rates(self) -> list[float]:
        rising = (self.done + 1) / max(1, self.config.warm_up * self.steps)
        share = min(1, rising) * (1 - self.done / self.steps)
        rates = [share * self.config.learning_rate, share * self.config.backbone_learning_rate]
        for group, rate in zip(self.optimiser.param_groups, rates, strict=True):
            group["lr"] = rate
        return rates


def _optimiser(network: PaperNetwork, config: TrainingConfig) -> torch.optim.Optimizer:
    """Make the optimiser. The backbones are its second group, and all else is its first."""
    learning = {n: p for n, p in network.named_parameters() if p.requires_grad}
    groups = [
        {"params": [p for n, p in learning.items() if n.startswith(BACKBONES) == is_backbone]}
        for is_backbone in (False, True)
    ]
    if config.optimiser == "adam":
        return torch.optim.AdamW(groups, weight_decay=config.weight_decay, fused=True)
    muon: torch.optim.Optimizer = Muon(groups, weight_decay=config.weight_decay, nesterov=True)
    return muon
