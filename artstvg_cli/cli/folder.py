"""`artstvg ground` on a folder."""

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

import typer

from artstvg_cli.archive import Ledger, Listing, list_videos
from artstvg_cli.cli.job import HIT_HEADINGS, Job, hit_cells
from artstvg_cli.cli.terminal import EXIT_PARTIAL, print_table, tell
from artstvg_cli.errors import UnreadableError, UsageError
from artstvg_cli.outputs.clock import counted
from artstvg_cli.results import MAX_POSSIBLE, Result, Tube
from artstvg_cli.runtime.distributed import Team
from artstvg_cli.video import FileFootage, probe

_SHOWN_HITS = 30


@dataclass
class _Outcome:
    """What the summary needs of one video; small, since an archive has many."""

    name: str
    is_searched: bool = False
    fault: str | None = None
    hits: list[tuple[str, Tube]] = field(default_factory=list)  # without their boxes
    possible: list[tuple[str, Tube]] = field(default_factory=list)
    json_line: str | None = None  # kept for the leader, as processes' lines would interleave


def ground_folder(root: Path, job: Job, team: Team) -> None:
    if job.is_live:
        raise UsageError("--live takes one video or stream, not a folder")
    if job.output.resolve() == root.resolve():
        raise UsageError(f"{root}: a rerun would search its own MP4s; give -o another folder")
    listing = list_videos(root, job.output)
    ledger, outcomes = Ledger(job.output, job.settings), {}
    for number, video in team.share(list(enumerate(listing.videos, 1))):
        outcome = _Outcome(str(video.relative_to(root)))
        label = f"[{number}/{len(listing.videos)}] {outcome.name}"
        try:
            result, path, is_new = _result(video, root, job, ledger, label)
            _note(result, video, outcome)
            for answer in result.results:  # also those of a video that was done before
                for warning in answer.warnings:
                    job.warn(answer.query, warning)
            if job.as_json and team.size == 1:
                print(result.to_json(), flush=True)
            elif job.as_json:
                outcome.json_line = result.to_json()
            if job.wants_video and result.hits and not path.with_suffix(".mp4").exists():
                job.render(result, path.with_suffix(".mp4"))
            found = counted(len(result.hits), "hit") + ", partial" * bool(result.damage)
            tell(f"{label}: {found}, in {path}" + ("" if is_new else " (done before)"))
        except UnreadableError as error:
            outcome.fault = str(error)
            tell(f"{label}: failed: {outcome.fault.removeprefix(f'{video}: ')}")
        outcomes[outcome.name] = outcome
    everyone = team.merged(outcomes)
    if team.leads:
        _summarise([everyone[name] for name in sorted(everyone)], listing, job)


def _result(
    video: Path, root: Path, job: Job, ledger: Ledger, label: str
) -> tuple[Result, Path, bool]:
    key = ledger.key(video)  # before reading: a file that is still growing must be done again
    if saved := ledger.find(key):
        return *saved, False
    result = job.run(FileFootage(probe(video, job.span_s)), label)
    stem = "-".join(video.relative_to(root).with_suffix("").parts)
    return result, ledger.save(key, result, stem), True


def _note(result: Result, video: Path, outcome: _Outcome) -> None:
    outcome.is_searched = True
    outcome.hits = [(query, replace(tube, boxes=())) for _, query, tube in result.hits]
    outcome.possible = [(a.query, replace(t, boxes=())) for a in result.results for t in a.possible]
    if result.damage:
        outcome.fault = f"{video}: partial result; {result.shortfall}"


def _summarise(outcomes: list[_Outcome], listing: Listing, job: Job) -> None:
    for line in filter(None, (outcome.json_line for outcome in outcomes)):
        print(line, flush=True)
    hits = [(query, tube, outcome.name) for outcome in outcomes for query, tube in outcome.hits]
    hits.sort(key=lambda hit: -hit[1].score)
    rows, limit = [], job.search.top or _SHOWN_HITS
    for query in dict.fromkeys(job.search.queries):
        own = [(*hit_cells(*hit[:2]), hit[2]) for hit in hits if hit[0] == query]
        rows += own[:limit]
        rows += [("", "", "", "", f"and {len(own) - limit} more")] * (len(own) > limit)
        maybe = [(t, o.name) for o in outcomes for asked, t in o.possible if asked == query]
        maybe = sorted(maybe, key=lambda pair: -pair[0].score)[:MAX_POSSIBLE]
        rows += [(*hit_cells(query, tube), f"{name} (possible)") for tube, name in maybe]
        rows += [] if own or maybe else [(query, "", "", "", "not found")]
    print_table((*HIT_HEADINGS, "Video"), rows, stderr=job.as_json)

    faults = [*listing.faults, *filter(None, (outcome.fault for outcome in outcomes))]
    for fault in faults:
        tell(f"artstvg: {fault}")
    if suffixes := Counter(path.suffix.lower() or "no suffix" for path in listing.others):
        kinds = ", ".join(f"{count} {suffix}" for suffix, count in suffixes.most_common(8))
        tell(f"Left out, as not named like videos: {kinds}")
    searched = sum(outcome.is_searched for outcome in outcomes)
    job.say(
        f"{counted(len(hits), 'hit')}; {searched} of {counted(len(outcomes), 'video')} searched."
    )
    if searched:
        job.say(f"Results: {job.output}, which `artstvg report` and `artstvg export` take.")
    if faults:
        raise typer.Exit(EXIT_PARTIAL if searched else 1)
