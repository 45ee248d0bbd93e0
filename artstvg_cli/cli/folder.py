"""`artstvg ground` on folders, several files or several tracks."""

import os
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

import typer

from artstvg_cli.archive import Ledger, Listing, RunRecord, list_inputs
from artstvg_cli.cli.job import HIT_HEADINGS, Job, hit_cells, remark_cells
from artstvg_cli.cli.terminal import EXIT_PARTIAL, print_table, tell
from artstvg_cli.errors import UnreadableError, UsageError
from artstvg_cli.outputs.captions import caveat
from artstvg_cli.outputs.clock import counted
from artstvg_cli.outputs.names import result_stem
from artstvg_cli.results import MAX_POSSIBLE, Result, Tube
from artstvg_cli.runtime.distributed import Team
from artstvg_cli.video import FileFootage, pictures_at, probe, tracks_of

_SHOWN_HITS = 30


@dataclass
class _Outcome:
    """What the summary needs of one video; small, since an archive has many."""

    name: str
    result_name: str | None = None
    fault: str | None = None
    hits: list[tuple[str, Tube]] = field(default_factory=list)  # without their boxes
    possible: list[tuple[str, Tube]] = field(default_factory=list)
    json_line: str | None = None  # kept for the leader, as processes' lines would interleave


def ground_many(inputs: list[Path], job: Job, team: Team) -> None:
    if job.is_live:
        raise UsageError("--live takes one video or stream, not a folder or several")
    folders = [path if path.is_dir() else path.parent for path in inputs]
    for path in inputs:
        if job.output.resolve() == path.resolve():
            raise UsageError(f"{path}: a rerun would search its own MP4s; give -o another folder")
    root = Path(os.path.commonpath([folder.absolute() for folder in folders]))
    listing = list_inputs(inputs, job.output)
    ledger, outcomes = Ledger(job.output, job.settings), {}
    record = RunRecord(job.output)
    if team.leads:
        record.begin()
    team.gather(None)  # so that no other process adds to the record before it is begun
    for number, video in team.share(list(enumerate(listing.videos, 1))):
        name = video.absolute().relative_to(root)
        for track in tracks_of(video) if job.every_track else [job.access.track]:
            outcome = _Outcome(f"{name}" + f", track {track}" * bool(track))
            label = f"[{number}/{len(listing.videos)}] {outcome.name}"
            stem = result_stem("-".join(name.with_suffix("").parts), track)
            try:
                result, path, is_new = _result(video, track, stem, job, ledger, label)
                record.add(path.name)
                outcome.result_name = path.name
                _note(result, video, outcome)
                _warn(result, job)
                if job.as_json and team.size == 1:
                    print(result.to_json(), flush=True)
                elif job.as_json:
                    outcome.json_line = result.to_json()
                if job.wants_video and result.hits and not _plays(path.with_suffix(".mp4")):
                    job.render(result, path.with_suffix(".mp4"))
                found = counted(len(result.hits), "hit") + ", partial" * bool(result.damage)
                tell(f"{label}: {found}, in {path}" + ("" if is_new else " (done before)"))
            except UnreadableError as error:
                outcome.fault = str(error)
                tell(f"{label}: failed: {outcome.fault.removeprefix(f'{video}: ')}")
            outcomes[outcome.name] = outcome
    everyone = team.merged(outcomes)
    if team.leads:
        record.finish(filter(None, (outcome.result_name for outcome in everyone.values())))
        _summarise([everyone[name] for name in sorted(everyone)], listing, job)


def _result(
    video: Path, track: int | None, stem: str, job: Job, ledger: Ledger, label: str
) -> tuple[Result, Path, bool]:
    # Before reading: a file that is still growing must be done again.
    key = ledger.key(video, track, pictures_at(video))
    if saved := ledger.find(key):
        return *saved, False
    footage = FileFootage(probe(video, job.span_s, track), replace(job.access, track=track))
    if not job.use_cache:  # the cache takes it first too, while the file is as it will be read
        _ = footage.sha256
    result = job.run(footage, label)
    return result, ledger.save(key, result, stem), True


def _warn(result: Result, job: Job) -> None:
    """Also for a video that was done before."""
    job.warn_of(result.video.path, result.warnings)
    for answer in result.results:
        for warning in answer.warnings:
            job.warn(answer.query, warning)


def _plays(mp4: Path) -> bool:
    """A full disk once left such files unfinished."""
    try:
        return bool(probe(mp4))
    except UnreadableError:
        return False


def _note(result: Result, video: Path, outcome: _Outcome) -> None:
    outcome.hits = [(query, replace(tube, boxes=())) for _, query, tube in result.hits]
    outcome.possible = [(a.query, replace(t, boxes=())) for a in result.results for t in a.possible]
    if result.damage:
        outcome.fault = f"{video}: partial result; {result.shortfall}"


def _summarise(outcomes: list[_Outcome], listing: Listing, job: Job) -> None:
    for line in filter(None, (outcome.json_line for outcome in outcomes)):
        print(line, flush=True)
    hits = [(query, tube, outcome.name) for outcome in outcomes for query, tube in outcome.hits]
    hits.sort(key=lambda hit: -hit[1].score)
    rows, limit = [], len(hits) if job.search.top else _SHOWN_HITS
    for query in dict.fromkeys(job.search.names):
        own = [
            (*hit_cells(query, tube), name + caveat(tube))
            for asked, tube, name in hits
            if asked == query
        ]
        rows += own[:limit]
        rows += [remark_cells("", f"and {len(own) - limit} more")] * (len(own) > limit)
        maybe = [(t, o.name) for o in outcomes for asked, t in o.possible if asked == query]
        maybe = sorted(maybe, key=lambda pair: -pair[0].score)[:MAX_POSSIBLE]
        rows += [
            (*hit_cells(query, tube), f"{name} (possible){caveat(tube)}") for tube, name in maybe
        ]
        rows += [] if own or maybe else [remark_cells(query, "not found")]
    print_table((*HIT_HEADINGS, "Video"), rows, stderr=job.as_json)

    faults = [*listing.faults, *filter(None, (outcome.fault for outcome in outcomes))]
    for fault in faults:
        tell(f"artstvg: {fault}")
    if suffixes := Counter(path.suffix.lower() or "no suffix" for path in listing.others):
        kinds = ", ".join(f"{count} {suffix}" for suffix, count in suffixes.most_common(8))
        tell(f"Left out, as not named like videos: {kinds}")
    searched = sum(bool(outcome.result_name) for outcome in outcomes)
    job.say(
        f"{counted(len(hits), 'hit')}; {searched} of {counted(len(outcomes), 'video')} searched."
    )
    if searched:
        job.say(f"Results: {job.output}, which `artstvg report` and `artstvg export` take.")
    if faults:
        raise typer.Exit(EXIT_PARTIAL if searched else 1)
