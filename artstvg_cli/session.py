"""A session owns the device, the loaded models and the cache. Every search goes through one.

It imports torch and loads a model only when that is first needed. So bad input is refused at once,
and a folder that was searched before loads nothing.
"""

import gc
import logging
import os
import uuid
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Self, Unpack, get_args

from artstvg_cli.core.listener import NO_LISTENER, Listener
from artstvg_cli.core.request import Quality, Request
from artstvg_cli.core.results import QueryResult, Result, Tube
from artstvg_cli.errors import ArtstvgError, UsageError, memory_explained
from artstvg_cli.runtime.cache import CAP_VARIABLE, Cache
from artstvg_cli.runtime.distributed import SINGLE_PROCESS, ProcessGroup
from artstvg_cli.runtime.locate import locate_checkpoint, model_identity
from artstvg_cli.runtime.storage import preset_of
from artstvg_cli.search.folder import FileResult, Folder, FolderItem, Indexed
from artstvg_cli.search.options import Search, SearchOptions, TimedPictures
from artstvg_cli.search.result import build_result, require_an_answer, start_of
from artstvg_cli.search.teacher import teacher_for
from artstvg_cli.video import Coverage, FileFootage, Footage, Recording

if TYPE_CHECKING:
    from artstvg_cli.index.tracker import Tracker
    from artstvg_cli.models.protocols import Detector, ImageText, Verifier
    from artstvg_cli.paper.checkpoint import PaperModel
    from artstvg_cli.runtime.device import Runtime
    from artstvg_cli.search.checkpoint import Checkpoint
    from artstvg_cli.search.grounder import OpenGrounder

_log = logging.getLogger("artstvg")


# Gives the listeners for the files of each recording that has to be searched.
Listen = Callable[
    [Sequence[Footage], Sequence[FolderItem]], AbstractContextManager[Sequence[Listener]]
]


class Grounder(Protocol):
    """What both presets offer."""

    def prepare(self, texts: Iterable[str]) -> None: ...

    def answer(
        self, recording: Recording, request: Request, listener: Listener
    ) -> list[list[QueryResult]]:
        """Return each query's answers, one for each file."""


class Session:
    """Loads the models once, for any number of searches. Use it from one thread at a time.

        with Session() as session:
            result = session.ground("street.mp4", "the red car")

    docs/python.md describes the public part: the constructor, `ground`, `ground_folder`, `close`.
    """

    def __init__(
        self,
        model: "str | Path | Checkpoint | PaperModel" = "open",
        device: "str | Runtime" = "auto",
        quality: Quality = "balanced",
        *,
        cache: bool = True,
        verifier: "str | Verifier | None" = None,
        detector: "Detector | None" = None,
        appearance: "ImageText | None" = None,
        tracker: "Tracker | None" = None,
        keep_text_models: bool = True,
    ) -> None:
        """A caller with only one batch of queries saves memory by not keeping the text models."""
        if quality not in get_args(Quality):
            raise UsageError(f"unknown quality {quality!r}; use fast, balanced or best")
        if isinstance(model, str | Path) and model != "paper":  # which can be trained, not searched
            locate_checkpoint(model)
        self.model, self.quality, self.cache = model, quality, Cache() if cache else None
        self._device, self._keep_text_models = device, keep_text_models
        self._verifier = os.fspath(verifier) if isinstance(verifier, os.PathLike) else verifier
        self._detector, self._appearance, self._tracker = detector, appearance, tracker
        self._loaded: dict[Hashable, Any] = {}  # the frozen models

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Free the models' memory. A later search would load them again."""
        self._loaded.clear()
        if vars(self).pop("grounder", None) and self.runtime.is_cuda:
            import torch

            gc.collect()
            torch.cuda.empty_cache()

    def ground(
        self,
        video: str | Path | TimedPictures,
        queries: str | Sequence[str] = (),
        **options: Unpack[SearchOptions],
    ) -> Result:
        """Search one video for each query, in one pass. Raises ArtstvgError on bad input.

        `video` is a file, a stream's URL, or pairs of seconds and an RGB picture.
        """
        search = Search.parse(queries, options)
        if isinstance(video, str | os.PathLike) and os.path.isdir(video):  # noqa: PTH112
            raise UsageError(f"{video}: this is a folder, which `Session.ground_folder` searches")
        if self.cache:
            self.cache.begin_run()
        footage = search.open(video)
        return require_an_answer(self.search(footage, self.taught(search, [footage.name]).request))

    def ground_folder(
        self,
        folder: str | Path | Iterable[str | Path],
        queries: str | Sequence[str] = (),
        *,
        output: str | Path | None = None,
        **options: Unpack[SearchOptions],
    ) -> Iterator[FileResult]:
        """Search a folder, or a list of folders and files, yielding each video as it is done.

        A video that cannot be read is yielded with its error. With an `output` folder, results are
        saved there, and the same call again skips the videos that are done.
        """
        search = Search.parse(queries, options)
        if search.request.recorded_at:
            raise UsageError("recorded_at takes one video; in a folder, put the time in each name")
        inputs = [folder] if isinstance(folder, str | os.PathLike) else folder
        videos = Folder([*map(Path, inputs)], Path(output) if output else None)
        unlisted = (FileResult(path, error=error) for path, error in videos.listing.errors.items())
        return chain(unlisted, (outcome for _, outcome in self.search_folder(videos, search)))

    # The rest is for the commands, evaluation and training.

    def with_options(self, **changes: Any) -> "Session":
        """Return a session with other options, which shares the models that both of them use."""
        options: dict[str, Any] = {
            "model": self.model,
            "device": self._device,
            "quality": self.quality,
            "cache": bool(self.cache),
            "verifier": self._verifier,
            "detector": self._detector,
            "appearance": self._appearance,
            "tracker": self._tracker,
            "keep_text_models": self._keep_text_models,
        }
        other = type(self)(**options | changes)
        other._loaded = self._loaded
        return other

    def prepare(self, queries: Iterable[str]) -> None:
        """Embed the queries of many videos together, so that the text models load only once."""
        self.grounder.prepare(queries)

    def taught(
        self, search: Search, inputs: Iterable[str | Path], output: Path | None = None
    ) -> Search:
        """Return a search whose request knows what its reviews teach."""
        if not search.reviews:
            return search
        if not self._is_open:
            raise UsageError(f"{self.model}: a model of the paper preset learns from no review")
        teacher = teacher_for(search, [*map(Path, inputs)], output, self.cache, self.search)
        return search._replace(request=replace(search.request, teacher=teacher))

    def overview(
        self,
        files: Sequence[FileFootage],
        on_progress: Callable[[int, float], None],
        on_visit: Callable[[int, Tube], None] = lambda file, tube: None,
    ) -> list[Result]:
        """Return the visits in each file of a recording, indexing what is not indexed yet."""
        from artstvg_cli.search.overview import overview

        with memory_explained():
            return overview(self.open_grounder.index, files, on_progress, on_visit)

    def search(
        self, footage: Footage, request: Request, listener: Listener = NO_LISTENER
    ) -> Result:
        return self.search_recording([footage], request, [listener])[0]

    def search_recording(
        self, files: Sequence[Footage], request: Request, listeners: Sequence[Listener]
    ) -> list[Result]:
        """Search consecutive files as one. Each has its own listener, and gets its own result."""
        if (request.examples or request.actions) and self._verifier not in (None, "none"):
            raise UsageError("a search by example is not verified, and so takes no verifier")
        for footage in files:
            if (start := start_of(footage, request.recorded_at)) and start.warning:
                footage.warnings.append(start.warning)
            if isinstance(footage, FileFootage):
                request.zones.require_in(footage.name, footage.size_px)
                if (
                    not self.cache
                ):  # the cache does this too: the file may grow while it is searched
                    _ = footage.sha256
        recording = Recording(*files)
        listener = recording.listener(listeners)

        def on_progress(time_s: float) -> None:
            request.zones.require_in(files[0].name, recording.size_px)  # a stream's size comes late
            listener.on_progress(time_s)

        with memory_explained():
            checking = replace(listener, on_progress=on_progress)
            by_query = self.grounder.answer(recording, request, checking)
        for footage in files:
            if isinstance(footage, FileFootage):  # an answer from the cache has read no frame
                footage.info.require_same_footage()
        for answer, *_ in by_query:
            for warning in answer.warnings:
                listener.on_warning(answer.query, warning)
        by_file = zip(files, zip(*by_query, strict=True), recording.coverages, strict=True)
        results = [build_result(x, request, answers, coverage) for x, answers, coverage in by_file]
        name = results[0].video.sha256 if len(files) > 1 else None
        return [replace(x, video=replace(x.video, recording=name)) for x in results]

    def search_folder(
        self,
        folder: Folder,
        search: Search,
        listen: Listen | None = None,
        processes: ProcessGroup = SINGLE_PROCESS,
    ) -> Iterator[tuple[FolderItem, FileResult]]:
        search = self.taught(search, folder.listing.videos, folder.output)

        def run(files: Sequence[Footage], items: Sequence[FolderItem]) -> list[Result]:
            unheard = nullcontext([NO_LISTENER] * len(files))
            with listen(files, items) if listen else unheard as listeners:
                return self.search_recording(files, search.request, listeners)

        def index(footage: FileFootage) -> None:
            for _ in self.open_grounder.index.read(footage):
                pass

        def evidence(files: Sequence[Footage]) -> float | None:
            return self.open_grounder.evidence(Recording(*files), search.request)

        indexed = Indexed(index, evidence) if self._is_open else None
        return folder.search(search, self.identity, run, processes, self.cache, indexed)

    def describe(self) -> dict[str, Any]:
        """Return the model's parts and sizes, and where it would run. Nothing is downloaded."""
        assert isinstance(self.model, str | Path)
        path = None if self.model == "paper" else locate_checkpoint(self.model)
        preset, runtime = preset_of(path) if path else "paper", self.runtime
        if preset == "paper":
            from artstvg_cli.paper.summary import paper_summary

            (parts, trainable, config), runtime = paper_summary(path), replace(runtime, int8=False)
        else:
            from artstvg_cli.search.summary import open_summary

            parts, trainable, config = open_summary(self.model)
        verification = config.get("second_look")
        return {
            "preset": preset,
            "checkpoint": path and str(path),
            "parameters": sum(filter(None, parts.values())),
            "trainable": trainable,
            "parts": parts,
            "threshold": (verification["judge"] if verification else config)["threshold"],
            "device": str(runtime.device),
            "precision": runtime.precision,
            "config": config,
        }

    def index(self, footage: FileFootage, on_progress: Callable[[float], None]) -> Coverage:
        """Put a video's tracks in the cache for good, as far as the video can be read."""
        index = self.open_grounder.index
        windows = index.read(footage, lambda frame, _: on_progress(frame.time_s), keep=True)
        for _ in windows:
            pass
        self.require_indexed(footage, windows.coverage.damage, is_kept=True)
        return windows.coverage

    def require_indexed(self, footage: FileFootage, damage: str | None, is_kept: bool) -> None:
        """Check that a video which was just read is in the cache, unless it cannot be."""
        assert self.cache
        # Asking for its rows puts them in the table, if another machine made the index.
        if not footage.info.require_same_footage():
            _log.warning("%s: it is still growing, so its index is not complete", footage.info.path)
        elif not (damage or self.open_grounder.index.visit_rows(footage, lambda _: None)):
            advice = "free some space" + (" there" if is_kept else f", or raise {CAP_VARIABLE}")
            raise ArtstvgError(
                f"{footage.info.path}: its features could not be stored in {self.cache.folder}; "
                + advice
            )

    @property
    def identity(self) -> str:
        """A text that differs whenever this session's answers might."""
        unknown = uuid.uuid4().hex  # for what has no name, so that it matches no earlier run
        model = model_identity(self.model) if isinstance(self.model, str | Path) else unknown
        given = self._verifier, self._detector, self._appearance, self._tracker
        names = [x if x is None or isinstance(x, str) else x.name or unknown for x in given]
        return f"{self.quality} {model} {names}"

    @cached_property
    def runtime(self) -> "Runtime":
        from artstvg_cli.runtime.device import choose_runtime

        if isinstance(self._device, str):
            return choose_runtime(self._device, self.quality)
        return self._device

    @cached_property
    def grounder(self) -> Grounder:
        """The model, of either preset. Only that preset's libraries are imported."""
        model: Any = self.model
        if self._is_open:
            return self._load_open(model)
        return self._load_paper(
            locate_checkpoint(model) if isinstance(model, str | Path) else model
        )

    @property
    def _is_open(self) -> bool:
        """Whether the model is of the default preset. A checkpoint's header says, without torch."""
        if isinstance(self.model, str | Path):
            return preset_of(locate_checkpoint(self.model)) != "paper"
        from artstvg_cli.search.checkpoint import Checkpoint

        return isinstance(self.model, Checkpoint)

    @property
    def open_grounder(self) -> "OpenGrounder":
        from artstvg_cli.search.grounder import OpenGrounder

        if not isinstance(self.grounder, OpenGrounder):
            raise UsageError(
                f"{self.model}: this needs a model of the open preset, not the paper's"
            )
        return self.grounder

    def _load_open(self, model: "str | Path | Checkpoint") -> Grounder:
        from artstvg_cli.search.checkpoint import load_checkpoint
        from artstvg_cli.search.loading import ModelChoice, load_open_grounder

        return load_open_grounder(
            load_checkpoint(model) if isinstance(model, str | Path) else model,
            ModelChoice(self._detector, self._appearance, self._verifier, self._tracker),
            self.quality,
            self.runtime,
            self.cache,
            self._loaded,
            self._keep_text_models,
        )

    def _load_paper(self, model: "Path | PaperModel") -> Grounder:
        from artstvg_cli.paper.checkpoint import load_paper_model
        from artstvg_cli.paper.search import PaperGrounder

        if self.quality != "balanced":
            raise UsageError(f"{model}: a model of the paper preset has only one quality")
        if self._verifier not in (None, "none"):
            raise UsageError(f"{model}: a model of the paper preset takes no verifier")
        if self._detector or self._appearance or self._tracker:
            raise UsageError(f"{model}: a model of the paper preset takes no other models")
        loaded = load_paper_model(model) if isinstance(model, Path) else model
        return PaperGrounder(loaded, self.runtime)
