"""One search over the library, as far as it has got. The worker writes it, and requests read it."""

import math
import threading
import uuid
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Literal

from artstvg_cli.core.results import STOPPED, QueryResult, Result, Tube
from artstvg_cli.core.text import one_line
from artstvg_cli.outputs.ledger import Ledger, Unsearched
from artstvg_cli.outputs.names import fresh_path
from artstvg_cli.outputs.page.sections import Json, Kind, hit_json, links, section_json, shown
from artstvg_cli.search.options import Search
from artstvg_cli.search.result import build_result
from artstvg_cli.video import Coverage, FileFootage
from artstvg_cli.workbench.history import Asked
from artstvg_cli.workbench.library import Item, Library

State = Literal["waiting", "searching", "done", "stopped", "failed"]
SIGHTING = "sighting"  # the key of a guess that is only one box


@dataclass(eq=False)
class Progress:
    """What is known of one video."""

    item: Item
    revision: int = 0
    taken: object = None  # the item's `taken`, when it was last searched to the end
    result: Result | None = None
    saved: Path | None = None
    error: str | None = None
    draft: Result | None = None  # an empty result, for the candidates while it is being searched
    candidates: dict[Hashable, Sequence[Tube]] = field(default_factory=dict)
    guesses: dict[Hashable, Sequence[Tube]] = field(default_factory=dict)  # from the preview
    evidence: float = -math.inf  # of its best sighting, which also comes from the preview
    section: Json | None = None  # these two are made when they are first asked for
    tubes: dict[str, tuple[Tube, Kind]] = field(default_factory=dict)  # by `hit_id`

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
        if self.result:
            return self.result, shown(self.result.results[0])
        if not (self.draft and (self.found or self.pending)):
            return None
        listed: list[tuple[Tube, Kind]] = [(tube, "hit") for tube in self.found]
        listed += [(tube, "checking") for tube in sorted(self.pending, key=lambda t: -t.score)]
        return self.draft, listed


class Job:
    def __init__(self, asked: Asked, search: Search, ledger: Ledger, library: Library) -> None:
        self.asked, self.search, self.ledger, self._library = asked, search, ledger, library
        self.state: State = "stopped"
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
    def is_active(self) -> bool:
        return self.state in ("waiting", "searching")

    def videos(self) -> list[Progress]:
        """Return the videos that it is asked of, of those that are in the library now."""
        with self.lock:
            camera, known = self.asked.camera, self._videos
            items = (
                x for x in self._library.items.values() if camera in (None, one_line(x.camera))
            )
            # A file that went and came back is a new item.
            self._videos = {
                x.id: known[x.id] if x.id in known and known[x.id].item is x else Progress(x)
                for x in items
            }
            return [*self._videos.values()]

    def due(self) -> list[Progress]:
        return [video for video in self.videos() if video.taken != video.item.taken]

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
                if video.draft and video.found and not video.result:
                    self._save_found(video, video.draft)
                self.update(video, candidates={}, guesses={})

    def _save_found(self, video: Progress, draft: Result) -> None:
        tubes = tuple(sorted(video.found, key=lambda tube: -tube.score))
        answer = QueryResult(self.name, tubes, unexamined=len(video.pending))
        result = replace(draft, status="partial", damage=STOPPED, results=(answer,))
        with fresh_path(self.ledger.output, video.item.path.stem, ".json", ".mp4") as path:
            result.save(path)
        self.update(video, result=result, saved=path)

    def finished(self) -> list[Progress]:
        return [video for video in self.videos() if video.result]

    def unsearched(self) -> Iterator[Unsearched]:
        for video in self.videos():
            if not video.result:
                reason = video.error or "it has not been searched yet"
                yield Unsearched(str(video.item.path), None, [self.name], reason)

    def section(self, video: Progress) -> Json | None:
        with self.lock:
            if not video.section and (listing := video.listed()):
                (result, listed), item = listing, video.item
                answer = result.results[0] if result.results else QueryResult(self.name, ())
                hits = [hit_json(result, self.name, tube, kind) for tube, kind in listed]
                video.tubes = {hit["id"]: pair for hit, pair in zip(hits, listed, strict=True)}
                section = section_json(item.id, item.video_json(result.video), result, answer, hits)
                saved = video.saved and video.saved.name
                video.section = section | {"saved": saved, "is_draft": not video.result}
            return video.section

    def to_json(self, since: str = "") -> Json:
        """With the `revision` of an earlier answer, leave out the sections that are unchanged."""
        with self.lock:
            videos, (instance, _, number) = self.videos(), since.partition("-")
            known = int(number) if instance == self._instance and number.isdecimal() else -1
            sections = [(v, section) for v in videos if (section := self.section(v))]
            failed = [
                {"video": one_line(str(v.item.name)), "error": v.error} for v in videos if v.error
            ]
            return asdict(self.asked) | {
                "id": self.asked.id,
                "name": self.name,
                "state": self.state,
                "error": self.error,
                "doing": self.doing,
                "videos": len(videos),
                "searched": sum(v.taken == v.item.taken and not v.error for v in videos),
                "failed": failed,
                "revision": f"{self._instance}-{self._revision}",
                "section_ids": [section["id"] for _, section in sections],
                "sections": [section for video, section in sections if video.revision > known],
                "links": self._links_of([video for video, _ in sections if video.result]),
            }

    def _links_of(self, videos: Sequence[Progress]) -> list[tuple[str, str]]:
        if (source := [(v.item.id, v.revision) for v in videos]) != self._links[0]:
            keys = {id(t): f"{v.item.id}/{key}" for v in videos for key, (t, _) in v.tubes.items()}
            self._links = source, [*links((v.result for v in videos if v.result), keys)]
        return self._links[1]
