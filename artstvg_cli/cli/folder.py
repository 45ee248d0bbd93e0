"""What `artstvg ground` prints for folders, several files or several tracks."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import typer

from artstvg_cli.cli.reporter import HIT_HEADINGS, Reporter, hit_cells, remark_cells
from artstvg_cli.cli.terminal import EXIT_PARTIAL, print_stderr, print_table
from artstvg_cli.core.questions import total_of
from artstvg_cli.core.results import MAX_POSSIBLE, Count, Longest, Tube
from artstvg_cli.core.text import counted, with_track
from artstvg_cli.core.time_of_day import camera_of
from artstvg_cli.errors import UnreadableError
from artstvg_cli.outputs.annotated import is_playable
from artstvg_cli.outputs.captions import answer_text, caveat, weakest_part
from artstvg_cli.runtime.distributed import ProcessGroup
from artstvg_cli.search.folder import FileResult, Folder, FolderItem
from artstvg_cli.search.options import Search
from artstvg_cli.session import Session

_SHOWN_HITS = 30  # for each query, unless `--top` is given


@dataclass
class _Summary:
    """What the closing table needs of one video. It is small, since an archive has many."""

    name: str
    is_searched: bool = False
    error: str | None = None
    hits: list[tuple[str, Tube]] = field(default_factory=list)  # without their boxes
    possible: list[tuple[str, Tube]] = field(default_factory=list)
    answers: dict[str, Count | Longest] = field(default_factory=dict)  # by query
    camera: str = ""
    failed: list[str] = field(default_factory=list)  # the queries whose search failed
    json_line: str | None = None  # for the main process to print, as lines would interleave


def ground_many(
    session: Session, folder: Folder, search: Search, reporter: Reporter, processes: ProcessGroup
) -> None:
    def label(item: FolderItem, following: int = 0) -> str:
        name = with_track(str(item.name), item.track) + f" and {following} more" * bool(following)
        return f"[{item.number}/{len(folder.listing.videos)}] {name}"

    outcomes = session.search_folder(
        folder,
        search,
        lambda files, items: reporter.listening(files, label(items[0], len(items) - 1)),
        processes,
    )
    summaries, cameras = {}, dict[object, str]()
    for item, outcome in outcomes:
        summary = _Summary(with_track(str(item.name), item.track), error=outcome.error)
        if outcome.result:
            # A recording is of one camera, whatever its files are called.
            name = with_track(camera_of(str(item.name)), item.track)
            summary.camera = cameras.setdefault(
                (outcome.result.video.recording or name, item.track), name
            )
        summaries[summary.name] = summary
        status = _report(outcome, summary, reporter, prints_json=processes.size == 1)
        print_stderr(f"{label(item)}: {status}")
    everyones = processes.merge_dicts(summaries)
    if processes.is_main:
        _summarise([everyones[name] for name in sorted(everyones)], folder, reporter)


def _report(outcome: FileResult, summary: _Summary, reporter: Reporter, prints_json: bool) -> str:
    """Print a video's warnings and JSON, render it, and fill in its summary. Return its status."""
    if (result := outcome.result) and outcome.saved:
        summary.is_searched = True
        summary.hits = [
            (query, replace(tube, boxes=(), bystanders=(), traits={}))
            for _, query, tube in result.hits
        ]
        summary.possible = [
            (a.query, replace(t, boxes=(), bystanders=(), traits={}))
            for a in result.results
            for t in a.possible
        ]
        summary.answers = {a.query: a.answer for a in result.results if a.answer}
        summary.failed = [a.query for a in result.results if a.error]
        if result.damage:
            summary.error = f"{outcome.path}: partial result; {result.shortfall}"
        reporter.warn_of_video(result.video.path, result.warnings)
        for answer in result.results:
            for warning in answer.warnings:
                reporter.warn_of_query(answer.query, warning)
        if reporter.as_json and prints_json:
            print(result.to_json(), flush=True)
        elif reporter.as_json:
            summary.json_line = result.to_json()
        try:
            mp4 = outcome.saved.with_suffix(".mp4")
            if reporter.wants_video and result.hits and not is_playable(mp4):
                reporter.render(result, mp4)
            found = counted(len(result.hits), "hit") + (", partial" if result.damage else "")
            return f"{found}, in {outcome.saved}" + (
                " (done before)" if outcome.was_done_before else ""
            )
        except UnreadableError as error:
            summary.error = str(error)
    return "failed: " + str(summary.error).removeprefix(f"{outcome.path}: ")


def _summarise(summaries: list[_Summary], folder: Folder, reporter: Reporter) -> None:
    for line in filter(None, (summary.json_line for summary in summaries)):
        print(line, flush=True)
    request = reporter.request
    limit = None if request.top else _SHOWN_HITS
    rows = (row for query in dict.fromkeys(request.names) for row in _rows(query, summaries, limit))
    print_table((*HIT_HEADINGS, "Video"), rows, stderr=reporter.as_json)

    errors = [*folder.listing.errors.values(), *filter(None, (one.error for one in summaries))]
    for error in errors:
        print_stderr(f"artstvg: {error}")
    if suffixes := Counter(path.suffix.lower() or "no suffix" for path in folder.listing.others):
        kinds = ", ".join(f"{count} {suffix}" for suffix, count in suffixes.most_common(8))
        print_stderr(f"Left out, as not named like videos: {kinds}")
    if cuts := folder.listing.cuts:
        left_out = f"{counted(len(cuts), 'video')}, such as {cuts[0]}"
        print_stderr(f"Left out, as artstvg cut them from other footage: {left_out}")
    hits = sum(not tube.continued for one in summaries for _, tube in one.hits)
    searched = sum(one.is_searched for one in summaries)
    reporter.say(
        f"{counted(hits, 'hit')}; {searched} of {counted(len(summaries), 'video')} searched."
    )
    if searched:
        reporter.say(f"Results: {folder.output}, which `artstvg report` and `artstvg export` take.")
    if errors:
        raise typer.Exit(EXIT_PARTIAL if searched else 1)


def _rows(query: str, summaries: list[_Summary], limit: int | None) -> Iterator[tuple[str, ...]]:
    """Yield one query's answer, its best hits over all the videos, and its best possible ones."""
    yield from _totals(query, summaries)
    hits = [(tube, one.name) for one in summaries for asked, tube in one.hits if asked == query]
    possible = [(t, one.name) for one in summaries for asked, t in one.possible if asked == query]
    for tube, name in sorted(hits, key=lambda pair: -pair[0].score)[:limit]:
        yield *hit_cells(query, tube), name + " (continued)" * tube.continued + caveat(tube)
    if limit and len(hits) > limit:
        yield remark_cells("", f"and {len(hits) - limit} more")
    for tube, name in sorted(possible, key=lambda pair: -pair[0].score)[:MAX_POSSIBLE]:
        yield *hit_cells(query, tube), f"{name} (possible){caveat(tube)}{weakest_part(tube)}"
    failed = [one.name for one in summaries if query in one.failed]
    yield from (remark_cells(query, f"{name}: failed") for name in failed)
    if not (hits or possible or failed):
        yield remark_cells(query, "not found")


def _totals(query: str, summaries: list[_Summary]) -> Iterator[tuple[str, ...]]:
    """Yield the answer to "how many" or "who longest" over all videos, and then for each camera."""
    answered = [one for one in summaries if query in one.answers]
    cameras = sorted({one.camera for one in answered})
    for camera in [None, *cameras * (len(cameras) > 1)] if answered else ():
        its = [one for one in answered if camera in (None, one.camera)]
        text = answer_text(total := total_of([one.answers[query] for one in its]))
        if isinstance(total, Longest):
            text += ", from " + next(one.name for one in its if one.answers[query] is total)
        is_whole = all(one.is_searched and not one.error for one in summaries)
        yield (
            remark_cells("", f"{camera}, {text}")
            if camera
            else remark_cells(query, text + "; not all was searched" * (not is_whole))
        )
