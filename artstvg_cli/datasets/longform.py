"""Long-form sets: a seeded window of the source around each labelled clip, in HC-STVG's layout."""

import json
import math
import random
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

from artstvg_cli.core.files import read_json, require_writable, write_text
from artstvg_cli.core.progress import progress
from artstvg_cli.datasets.catalog import data_root, length_s, load_dataset
from artstvg_cli.datasets.check import require_whole
from artstvg_cli.datasets.hcstvg import to_record
from artstvg_cli.datasets.layout import Files
from artstvg_cli.datasets.matching import Thumbnails, find_clip, thumbnails
from artstvg_cli.datasets.samples import Sample
from artstvg_cli.errors import ArtstvgError, UnreadableError, UsageError
from artstvg_cli.video import FrameReader, VideoInfo, probe, write_mp4

_FILM_ID_CHARACTERS = 11  # a clip is named SERIAL_ID, and a YouTube id may hold underscores


class _LongSet:
    """One split of one length. Its file of labels is named only after every clip was tried."""

    def __init__(self, folder: Path, split: str, length_s: int, seed: int) -> None:
        self.folder, self.length_s, self.seed = folder, length_s, seed
        self.path, self._unfinished = folder / f"{split}.json", folder / f"{split}.unfinished"
        require_writable(folder / "videos")
        self.records: dict[str, Any] = {}
        for path in filter(Path.exists, (self.path, self._unfinished)):
            self.records = read_json(path)
            if not isinstance(self.records, dict) or any(
                not isinstance(one, dict) or one.get("seed") != seed
                for one in self.records.values()
            ):
                raise ArtstvgError(f"{path}: this was not built with seed {seed}; move it away")

    def video(self, sample: Sample) -> Path:
        return self.folder / "videos" / f"{sample.video.stem}.mp4"

    def lacks(self, sample: Sample) -> bool:
        return "bbox" not in self.records.get(sample.id, ()) or not self.video(sample).exists()

    def leave_out(self, sample: Sample, reason: str) -> None:
        """Record why a clip is missing, so that `eval` can count it and name it."""
        self.records[sample.id] = {"unreadable": reason, "seed": self.seed}

    def cut(
        self, sample: Sample, clip_s: tuple[float, float], source: VideoInfo, source_end_s: float
    ) -> None:
        """Cut a window around a clip, at the labels' rate and size, and aligned to its frames."""
        assert sample.labels
        rate, frames = sample.labels.rate, round(self.length_s * sample.labels.rate)
        clip_frames = round((clip_s[1] - clip_s[0]) * rate)
        most = min(frames - clip_frames, math.floor(clip_s[0] * rate + 0.5))
        least = max(0, frames - math.floor((source_end_s - clip_s[0]) * rate + 0.5))
        if least > most:
            what = "the clip is longer" if clip_frames > frames else f"{source.path} is shorter"
            raise UnreadableError(f"{what} than {self.length_s} s")
        lead = random.Random(f"{self.seed} {self.length_s} {sample.id}").randint(least, most)
        start_s = clip_s[0] - lead / rate
        reader = FrameReader(source, None, max(sample.labels.size_px), start_s - 2, enlarge=True)
        with closing(reader.on_screen(start_s + n / rate for n in range(frames))) as shown:
            size_px, exact_rate = (
                (reader.width, reader.height),
                Fraction(rate).limit_denominator(1001),
            )
            write_mp4(self.video(sample), (rgb for _, rgb in shown), size_px, exact_rate)
        event = sample.labels.frames
        shifted = replace(sample.labels, frames=range(event.start + lead, event.stop + lead))
        origin = {"source": source.path.name, "source_start": round(start_s, 3), "seed": self.seed}
        self.records[sample.id] = to_record(sample.query, shifted, frames) | origin

    def save(self, finished: bool = False) -> None:
        write_text(self._unfinished, json.dumps(self.records, sort_keys=True))
        if finished:
            self._unfinished.replace(self.path)


def build(
    names: Sequence[str],
    clips: str,
    split: str | None,
    root: Path | None,
    sources: Path | None,
    seed: int,
) -> tuple[dict[str, int], dict[str, str]]:
    """Returns how many clips each file of labels has, and why any others were left out."""
    lengths_s = {name: seconds for name in names if (seconds := length_s(name, "lf"))}
    if set(names) - set(lengths_s) or not clips.startswith("hcstvg"):
        raise UsageError("build sets named like lf-3min or lf-40s, from hcstvg-v1 or hcstvg-v2")
    dataset, films = load_dataset(clips, root, split), Files(sources or data_root(root) / "sources")
    by_film: dict[Path | None, list[Sample]] = {}
    for sample in dataset.samples:
        by_film.setdefault(_source_of(sample, films), []).append(sample)
    if not any(by_film):
        raise ArtstvgError(
            f"{films.folder}: no source film of {clips} is here. They are AVA's, and each file's "
            f"name holds its YouTube id, such as {_film_id(dataset.samples[0])}"
        )
    assert dataset.split
    sets = [_LongSet(data_root(root) / n, dataset.split, s, seed) for n, s in lengths_s.items()]
    for one in sets:
        one.records |= {
            k: {"unreadable": why, "seed": seed} for k, why in dataset.unreadable.items()
        }
    for film, samples in progress(by_film.items(), "Building", "films"):
        _cut_film(film, [s for s in samples if any(one.lacks(s) for one in sets)], sets)
        for one in sets:
            one.save()
    counts: dict[str, int] = {}
    unreadable: dict[str, str] = {}
    for one in sets:
        one.save(finished=True)
        counts[str(one.path)] = sum("bbox" in record for record in one.records.values())
        unreadable |= {k: r["unreadable"] for k, r in one.records.items() if "unreadable" in r}
    return counts, unreadable


def _cut_film(film: Path | None, samples: Sequence[Sample], sets: Sequence[_LongSet]) -> None:
    """A film is decoded once, for all of its clips and lengths."""
    source: tuple[VideoInfo, Thumbnails] | None = None
    for sample in samples:
        due = [one for one in sets if one.lacks(sample)]
        try:
            if not film:
                raise UnreadableError(f"its source film, {_film_id(sample)}, is missing")
            source = source or (info := probe(film), thumbnails(info))
            if source[1].damage:
                raise UnreadableError(f"{film}: the video is damaged ({source[1].damage})")
            clip_s = _place(sample, *source)
        except UnreadableError as error:
            for one in due:
                one.leave_out(sample, str(error))
            continue
        for one in due:
            try:
                one.cut(sample, clip_s, source[0], source[1].end_s)
            except UnreadableError as error:
                one.leave_out(sample, str(error))


def _place(sample: Sample, source: VideoInfo, seen: Thumbnails) -> tuple[float, float]:
    """Return the times in the source at which the clip, and so its labels, begin and end."""
    clip = thumbnails(probe(sample.video))
    require_whole([sample], clip.end_s, clip.damage)
    try:
        offset_s = find_clip(clip, seen)
    except UnreadableError as error:
        raise UnreadableError(f"{sample.video} was sought in {source.path}, but {error}") from error
    return offset_s + clip.time_s[0], offset_s + clip.end_s


def _film_id(sample: Sample) -> str:
    return sample.video.stem[-_FILM_ID_CHARACTERS:]


def _source_of(sample: Sample, films: Files) -> Path | None:
    """Find a clip's source: a file named by its YouTube id, or with that id in its name."""
    for stem in (_film_id(sample), sample.video.stem.partition("_")[2]):
        if stem in films.videos:
            return films.videos[stem]
    return next((p for stem, p in films.videos.items() if f"[{_film_id(sample)}]" in stem), None)
