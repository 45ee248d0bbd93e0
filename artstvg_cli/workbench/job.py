"""One search over the library, as far as it has got. The worker writes it, and requests read it."""

import math
import threading
import uuid
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Literal

from artstvg_cli.core.results import STOPPED, QueryResult, Result, Tube
from artstvg_cli.core.snapshot import CHANGES, Change
from artstvg_cli.core.text import one_line
from artstvg_cli.errors import ArtstvgError, explained
from artstvg_cli.outputs.ledger import Ledger, Unsearched
from artstvg_cli.outputs.names import fresh_path
from artstvg_cli.outputs.page.sections import Json, Kind, hit_json, links, section_json, shown
from artstvg_cli.search.options import Search
from artstvg_cli.search.result import build_result
from artstvg_cli.video import Coverage, FileFootage
from artstvg_cli.workbench.history import Asked
from artstvg_cli.workbench.library import Item, Library
from artstvg_cli.workbench.output import OutputFolder

State = Literal["waiting", "searching", "done", "stopped", "failed"]
SIGHTING = "sighting"  # the key of a guess that is only one box


@dataclass(eq=False)
class Progress:
    """What is known of one video."""

    item: Item
    revision: int = 0
    taken: object = None  # the item's `taken`, when it was last searched to the end
    result: Result | None = None
    ranked: tuple[Result, Result] | None = None  # a result, and the same as decisions rank it
    saved: Path | None = None
    change: Change = "none"  # of the file, since that result
    is_confirmed: bool = False  # whether this server's model has made or accepted that result
    error: str | None = None
    draft: Result | None = None  # an empty result, for the candidates while it is being searched
    candidates: dict[Hashable, Sequence[Tube]] = field(default_factory=dict)
    guesses: dict[Hashable, Sequence[Tube]] = field(default_factory=dict)  # from the preview
    evidence: float = -math.inf  # of its best sighting, which also comes from the preview
    section: Json | None = None  # these two are made when they are first asked for
    tubes: dict[str, tuple[Tube, Kind]] = field(default_factory=dict)  # by `hit_id`

    @property
    def standing(self) -> Result | None:
        """Its result as decisions rank it, unless other footage has taken the file's name."""
        source, ranked = self.ranked or (None, None)
        return (
            None if self.change == "replaced" else ranked if source is self.result else self.result
        )

    @property
    def is_due(self) -> bool:
        """A file that is being written is left until the library takes it again."""
        item = self.item
        is_stale = self.change == "replaced" and item.seen == item.taken and not self.error
        return not item.is_missing and (self.taken != item.taken or is_stale)

    @property
    def is_searched(self) -> bool:
        is_current = self.item.is_missing or self.taken == self.item.taken
        return is_current and self.standing is not None and self.standing.damage != STOPPED

    @property
    def problem(self) -> str | None:
        """Why it cannot be searched."""
        return self.item.error if self.item.is_missing and not self.result else self.error

    @property
    def found(self) -> list[Tube]:
        """The candidates that have been verified, and are hits."""
        return [tube for some in self.candidates.values() for tube in some if tube.verified]

    @property
    def pending(self) -> list[Tube]:
        every = (self.guesses or self.candidates).values()
        return [tube for some in every for tube in some if not tube.verified]

    def listed(self) -> tuple[Result, list[tuple[Tube, Kind]]] | None:
        """A file that has grown shows its earlier result until it has a new one."""
        if result := self.standing:
            return result, shown(result.results[0])
        if not (self.draft and (self.found or self.pending)):
            return None
        listed: list[tuple[Tube, Kind]] = [(tube, "hit") for tube in self.found]
        listed += [(tube, "checking") for tube in sorted(self.pending, key=lambda t: -t.score)]
        return self.draft, listed


class Job:
    def __init__(
        self, asked: Asked, search: Search, ledger: Ledger, library: Library, output: OutputFolder
    ) -> None:
        self.asked, self.search, self.ledger, self._library = asked, search, ledger, library
        self._output = output
        self.state: State = "stopped"
        self.is_latest = self.is_pinned = False  # if either, it takes in new footage by itself
        self.error: str | None = None
        self.doing: Json | None = None  # which video it is at, and how far
        self.is_previewed = False
        self.lock = threading.RLock()
        self._videos: dict[str, Progress] = {}
        self._revision, self._instance = 0, uuid.uuid4().hex[:8]
        self._links: tuple[object, list[tuple[str, str]]] = None, []  # and what they were made from

    @property
    def name(self) -> str:
        return self.search.request.names[0]

    @property
    def revision(self) -> str:
        return f"{self._instance}-{self._revision}"

    @property
    def is_active(self) -> bool:
        return self.state in ("waiting", "searching")

    def every_video(self) -> list[Progress]:
        with self.lock:
            items, camera = self._library.items, self.asked.camera
            for item in items.values():
                if item.id not in self._videos and camera in (None, one_line(item.camera)):
                    self._videos[item.id] = Progress(item)
            return [*filter(None, map(self._videos.get, items))]

    def videos(self) -> list[Progress]:
        """Return the videos that it is asked of. One that has gone is listed, as it may return."""
        with self.lock:
            videos = self.every_video()
            for video in videos:
                self._follow_file(video)
            if not any(video.item.is_missing for video in videos):
                return videos
            # A file that was renamed is listed under its old name until it is searched again.
            listed = set(self._library.without_renamed())
            here = {x.result.video.sha256 for x in videos if x.result and x.change == "none"}
            return [
                x
                for x in videos
                if x.item in listed or (x.result and x.result.video.sha256 not in here)
            ]

    def _follow_file(self, video: Progress) -> None:
        video.item = item = self._library.items.get(video.item.id, video.item)
        if not video.result:
            return
        if (change := item.change_since(video.result.video.sha256)) != video.change:
            self.update(video, change=change)
        if video.taken and change == "none" and item.read == item.taken:
            video.taken = item.taken  # it may have been touched, or moved away and back

    def due(self) -> list[Progress]:
        return [x for x in self.videos() if x.is_due]

    def set_result(self, video: Progress, result: Result, saved: Path, **more: object) -> None:
        """`saved` is then one of this search's results, after a restart too."""
        self._output.add_result(self.asked.id, saved)
        self.update(video, result=result, saved=saved, change="none", error=None, **more)

    def update(self, video: Progress, **changes: object) -> None:
        with self.lock:
            self._revision += 1
            vars(video).update(changes, revision=self._revision, section=None)

    def draft_for(self, video: Progress, footage: FileFootage) -> Result:
        known = video.item.video
        length_s = footage.header_duration_s or (known.duration if known else 0)
        return build_result(footage, self.search.request, (), Coverage(length_s))

    def add_candidate(self, video: Progress, key: Hashable, tubes: Sequence[Tube]) -> None:
        """A search that goes on after a pause tells of its candidates again; verdicts stand."""
        with self.lock:
            is_news = key not in video.candidates or all(tube.verified for tube in tubes)
            if is_news and self.is_active:
                video.candidates[key] = tubes
                self.update(video)

    def add_guess(self, video: Progress, key: Hashable, tubes: Sequence[Tube]) -> None:
        with self.lock:
            if self.is_active and not video.candidates:
                # The first candidate stands in for the lone sighting that came before it.
                video.guesses = {k: x for k, x in video.guesses.items() if k != SIGHTING}
                video.guesses[key] = tubes
                self.update(video)

    def drop_guesses(self, video: Progress) -> None:
        """Call this once the video's real candidates are known."""
        if video.guesses:
            self.update(video, guesses={})

    def end_early(self, state: State) -> None:
        """The hits that it has verified are saved, as a partial result."""
        with self.lock:
            self.state, self.doing = state, None
            for video in (video for video in self.videos() if video.candidates or video.guesses):
                earlier = video.standing
                has_more = not earlier or (
                    earlier.damage == STOPPED and len(earlier.hits) < len(video.found)
                )
                if video.draft and video.found and has_more:
                    self._save_found(video, video.draft)
                self.update(video, candidates={}, guesses={})

    def _save_found(self, video: Progress, draft: Result) -> None:
        tubes = tuple(sorted(video.found, key=lambda tube: -tube.score))
        answer = QueryResult(self.name, tubes, unexamined=len(video.pending))
        result = replace(draft, status="partial", damage=STOPPED, results=(answer,))
        try:
            self._output.require_there()
            with fresh_path(self._output.path, video.item.path.stem, ".json", ".mp4") as path:
                result.save(path)
            self.set_result(video, result, path, taken=None)
        except (ArtstvgError, OSError) as error:  # the hits can still be seen and exported
            self.error = self.error or f"its hits could not be saved: {explained(error)}"
            self.update(video, result=result, saved=None, change="none", taken=None)

    def finished(self) -> list[Progress]:
        return [video for video in self.videos() if video.standing]

    def unsearched(self) -> Iterator[Unsearched]:
        for video in self.videos():
            if not video.standing:
                reason = CHANGES["replaced"] if video.result else "it has not been searched yet"
                yield Unsearched(str(video.item.path), None, [self.name], video.problem or reason)

    def section(self, video: Progress) -> Json | None:
        with self.lock:
            if not video.section and (listing := video.listed()):
                (result, listed), item = listing, video.item
                answer = result.results[0] if result.results else QueryResult(self.name, ())
                hits = [hit_json(result, self.name, tube, kind) for tube, kind in listed]
                video.tubes = {hit["id"]: pair for hit, pair in zip(hits, listed, strict=True)}
                section = section_json(item.id, item.video_json(result.video), result, answer, hits)
                saved = video.standing and video.saved and video.saved.name
                if video.standing and video.change != "none":
                    section["warnings"].append(f"Warning: {CHANGES[video.change]}")
                video.section = section | {"saved": saved, "is_draft": not video.standing}
            return video.section

    def to_json(self, since: str = "") -> Json:
        """With the `revision` of an earlier answer, leave out the sections that are unchanged."""
        with self.lock:
            videos, (instance, _, number) = self.videos(), since.partition("-")
            known = int(number) if instance == self._instance and number.isdecimal() else -1
            sections = [(v, section) for v in videos if (section := self.section(v))]
            failed = [
                {"video": one_line(str(v.item.name)), "error": v.problem}
                for v in videos
                if v.problem
            ]
            return asdict(self.asked) | {
                "id": self.asked.id,
                "name": self.name,
                "state": self.state_of(videos),
                "error": self.error,
                "doing": self.doing,
                "videos": len(videos),
                "searched": sum(video.is_searched for video in videos),
                "changed": _names(v for v in videos if v.change == "replaced"),
                "missing": _names(v for v in videos if v.change == "gone"),
                "failed": failed,
                "revision": self.revision,
                "pinned": self.is_pinned,
                "section_ids": [section["id"] for _, section in sections],
                "sections": [section for video, section in sections if video.revision > known],
                "links": self._links_of([video for video, _ in sections if video.standing]),
            }

    def state_of(self, videos: Sequence[Progress]) -> State:
        """A search is no longer done once there is footage that it has not seen."""
        unseen = (x for x in videos if not (x.is_searched or x.problem or x.item.is_missing))
        if self.state != "done" or not any(unseen):
            return self.state
        return "waiting" if self.is_latest or self.is_pinned else "stopped"

    def _links_of(self, videos: Sequence[Progress]) -> list[tuple[str, str]]:
        if (source := [(v.item.id, v.revision) for v in videos]) != self._links[0]:
            keys = {id(t): f"{v.item.id}/{key}" for v in videos for key, (t, _) in v.tubes.items()}
            self._links = source, [*links((v.standing for v in videos if v.standing), keys)]
        return self._links[1]


def _names(videos: Iterable[Progress]) -> list[str]:
    return [one_line(str(video.item.name)) for video in videos]
