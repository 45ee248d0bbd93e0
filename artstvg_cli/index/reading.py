"""Reading a recording from the index: its files' tracks in turn, mended into visits."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from artstvg_cli.core.pace import Pace
from artstvg_cli.index.change import is_relit
from artstvg_cli.index.encoder import OnFrame
from artstvg_cli.index.store import Index
from artstvg_cli.index.subjects import Subjects
from artstvg_cli.index.visit import Visit
from artstvg_cli.index.visit_log import VisitLog
from artstvg_cli.index.window import Window
from artstvg_cli.video import Frame, Recording

_IDS_PER_FILE = 2**24


class Stretch(NamedTuple):
    """The next few seconds of a recording."""

    window: Window | None  # of visits; None after the last
    ended: list[Visit]  # and the full parts of long ones
    ongoing: list[Visit]  # only in a live reading


def read_visits(
    index: Index,
    recording: Recording,
    is_live: bool = False,
    on_frame: OnFrame = lambda frame, is_idle: None,
    on_tracks: Callable[[Window], None] = lambda window: None,
) -> Generator[Stretch, None, None]:
    """All times are on the recording's clock. A live reading looks ahead less, so it lags less.

    `on_frame` is called for each frame that is decoded, and `on_tracks` before each is mended.
    """
    fps, first, mender = index.config.fps, recording.files[0], None
    pace = Pace(fps, first.sampling(fps))
    log = VisitLog(pace, Subjects(), is_live, index.memo_store(first, is_live))

    def logged(windows: Iterator[Window]) -> Iterator[Stretch]:
        return (Stretch(x, log.add(x), log.ongoing() if is_live else []) for x in windows)

    with closing(_tracks(index, recording, on_frame)) as tracks:
        for window in tracks:
            on_tracks(window)
            mender = mender or index.mender(first, is_live)
            yield from logged(mender.add(window))
    if mender:
        yield from logged(mender.finish())
    yield Stretch(None, log.finish(recording.end_s), [])


def _tracks(index: Index, recording: Recording, on_frame: OnFrame) -> Generator[Window, None, None]:
    """Each file is tracked and cached alone, so its index holds whatever its neighbours are."""

    def on_files_frame(start_s: float, frame: Frame, is_idle: bool) -> None:
        on_frame(replace(frame, time_s=start_s + frame.time_s), is_idle)

    thumbnail = None
    for number, footage in enumerate(recording.files):
        start_s = recording.end_s
        with closing(index.read(footage, partial(on_files_frame, start_s))) as windows:
            for place, w in enumerate(windows):
                if number and not place:
                    after_cut, relit = w.after_cut.clone(), w.is_relit.clone()
                    after_cut[0] = bool(recording.coverages[-1].damage)
                    relit[0] = thumbnail is not None and is_relit(
                        thumbnail, w.thumbnails[0].numpy()
                    )
                    w = w._replace(after_cut=after_cut, is_relit=relit)
                thumbnail = thumbnail if w.is_idle else w.thumbnails[1].numpy()
                yield w.on_clock(start_s)._replace(ids=w.ids + number * _IDS_PER_FILE)
        recording.add(windows.coverage)
