import json
import shutil

import numpy as np
import pytest
from helpers import assert_refused, ffmpeg, film_box, number_of, read_all, run, write_film

from artstvg_cli import ArtstvgError
from artstvg_cli.datasets import synthetic
from artstvg_cli.datasets.catalog import load_dataset
from artstvg_cli.datasets.longform import build
from artstvg_cli.datasets.matching import find_clip, thumbnails
from artstvg_cli.video import FrameReader, probe

V1 = {"caption": "He sits.", "width": 64, "height": 36, "img_num": 500, "st_frame": 26}
V1 |= {"bbox": [[1, 2, 10, 20]] * 50, "ed_time": 99}
V2 = {"English": "He sits.", "img_size": [36, 64, 3], "img_num": 500, "st_frame": 26}
V2 |= {"bbox": [[1, 2, 10, 20]] * 50, "ed_frame": 99, "sub": "He"}


def put(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(data), "utf-8-sig")


@pytest.mark.parametrize(
    ("name", "labels", "video", "record"),
    [
        ("hcstvg-v1", "HC-STVG/test.json", "HC-STVG/video/5_abc.mp4", V1),
        ("hcstvg-v1", "hc-stvg/annos/hcstvg_v1/test.json", "hc-stvg/v1_video/5_abc.mp4", V1),
        ("hcstvg-v2", "hcstvg-v2/anno_v2/val_v2.json", "hcstvg-v2/mnt/3/5_abc.mkv", V2),
        ("hcstvg-v2", "hc-stvg2/annos/hcstvg_v2/test.json", "hc-stvg2/v2_video/5_abc.MP4", V1),
    ],
)
def test_hcstvg_reads_the_same_in_every_layout(tmp_path, name, labels, video, record):
    put(tmp_path / labels, {"5_abc.mp4": record, "6_abc.mp4": record | {"bbox": []}})
    put(tmp_path / video, "")
    for root in (tmp_path, tmp_path / labels.split("/")[0]):
        dataset = load_dataset(name, root)
        (sample,) = dataset.samples
        assert (sample.video, sample.query) == (tmp_path / video, "He sits.")
        assert (sample.events[0].start, sample.events[0].end) == (1, 3)
        assert (sample.labels.size_px, sample.labels.boxes[0].tolist()) == (
            (64, 36),
            [1, 2, 11, 22],
        )
        assert "bbox is not" in dataset.unreadable["6_abc.mp4"]


def test_two_files_of_labels_that_differ_are_refused(tmp_path):
    put(tmp_path / "hcstvg-v2/a/val_v2.json", {"5_abc.mp4": V2})
    put(tmp_path / "hcstvg-v2/b/val_v2.json", {"6_abc.mp4": V2})
    with pytest.raises(ArtstvgError, match="differ"):
        load_dataset("hcstvg-v2", tmp_path)


def test_vidstg_with_and_without_vidors_boxes(tmp_path):
    record = {"vid": "77", "fps": 25, "width": 320, "height": 240}
    record |= {"used_segment": {"begin_fid": 25, "end_fid": 99}}
    record |= {"temporal_gt": {"begin_fid": 50, "end_fid": 75}}
    record |= {"captions": [{"description": "a dog bites a ball.", "target_id": 0}]}
    record |= {"questions": [{"description": "what does the dog bite?", "target_id": 1}]}
    put(tmp_path / "VidSTG/annotations/val_annotations.json", [record, record | {"vid": "78"}])
    dataset = load_dataset("vidstg", tmp_path)
    first = dataset.samples[0]
    assert (first.span_s, first.events[0].start, first.events[0].end) == ((1, 4), 2, 3)
    assert [sample.kind for sample in dataset.samples] == ["declarative", "interrogative"] * 2
    assert "only times" in dataset.note

    boxes = [
        {"xmin": n, "ymin": 0, "xmax": 200, "ymax": 9} if n != 60 else {} for n in range(50, 76)
    ]
    pair = {"vid": "77", "ori_temp_gt": record["temporal_gt"], "sentence": record["captions"][0]}
    put(tmp_path / "VidSTG/vstg_annos/val.json", {"0": pair | {"target_bboxs": boxes}})
    dataset = load_dataset("vidstg", tmp_path)
    assert [s.labels.boxes[:, 0].tolist() for s in dataset.samples] == [[*range(50, 75)]]
    assert ["vstg_annos has no boxes" in why for why in dataset.unreadable.values()] == [True] * 3

    def things(n):
        return [{"tid": t, "bbox": {"xmin": n, "ymin": t, "xmax": 200, "ymax": 9}} for t in (1, 0)]

    put(tmp_path / "VidSTG/vidor/0001/77.json", {"trajectories": list(map(things, range(150)))})
    dataset = load_dataset("vidstg", tmp_path)
    assert [s.labels.boxes[[0, -1], :2].tolist() for s in dataset.samples] == [
        [[50, target], [74, target]] for target in (0, 1)
    ]
    assert ["78.json is missing" in why for why in dataset.unreadable.values()] == [True, True]


@pytest.mark.parametrize("container", ["mp4", "mkv", "ts"])
def test_a_segment_is_read_in_the_whole_videos_clock(numbered, tmp_path, container):
    ffmpeg("-i", numbered, "-c", "copy", tmp_path / f"v.{container}")
    reader = FrameReader(probe(tmp_path / f"v.{container}", (1.0, 4.0)))
    frames = list(reader.frames())
    assert [number_of(frame.rgb) for frame in frames] == list(range(25, 100))
    assert (frames[0].time_s, reader.end_s) == pytest.approx((1, 4), abs=2e-3)


@pytest.mark.parametrize("name", ["lf-3min", "hcstvg-v2", "vidstg"])
def test_a_missing_set_says_what_to_get(tmp_path, name):
    done = run("eval", "--dataset", name, ARTSTVG_DATA=str(tmp_path), cwd=tmp_path)
    words = ["VidOR"] if name == "vidstg" else ["HC-STVG"] + ["source films"] * (name == "lf-3min")
    assert_refused(done, 1, tmp_path / name, "--dataset synthetic-20s --limit", *words)


def test_check_names_every_kind_of_unreadable_clip(hcstvg, tmp_path):
    shutil.copytree(hcstvg / "HC-STVG2.0", tmp_path / "hcstvg-v2")
    checking = (
        "dataset",
        "check",
        "hcstvg-v2",
        "--split",
        "train",
        "--data-root",
        tmp_path,
        "--json",
    )
    assert json.loads(run(*checking).stdout)["queries"] == 3
    gone, empty, short = sorted(tmp_path.rglob("*.mp4"))
    ffmpeg("-i", gone, "-t", 1, short)
    gone.unlink()
    empty.write_bytes(b"")
    done = run(*checking)
    reasons = json.loads(done.stdout)["unreadable"]
    assert done.returncode == 3
    for path, cause in [(gone, "no such file"), (empty, "empty"), (short, "ends at 1.0 s")]:
        assert cause in reasons[path.name] and path.name in done.stderr


def test_generated_labels_are_true_unique_and_seeded(tmp_path, monkeypatch):
    monkeypatch.setattr(synthetic, "_MINUTES", {"test": 3, "val": 3})
    monkeypatch.setenv("ARTSTVG_CACHE_DIR", str(tmp_path))
    dataset = load_dataset("synthetic-3min")
    assert "Generated" in dataset.note and len({s.query for s in dataset.samples}) == 16
    frames, on_colour = read_all(dataset.samples[0].video), []
    assert len(frames) == 180 * 16
    for sample in dataset.samples:
        _, colour, _, _, way = sample.query.split()
        x, y = (sample.labels.boxes[:, :2] + sample.labels.boxes[:, 2:]).astype(int).T // 2
        moved = {"right": x, "left": -x, "down": y, "up": -y}[way]
        assert moved[-1] - moved[0] > 60
        pixels = [frames[n].rgb[b, a] for n, a, b in zip(sample.labels.frames, x, y, strict=True)]
        on_colour += list(np.abs(np.array(pixels) - synthetic._COLOURS[colour]).max(1) < 30)
    assert np.mean(on_colour) > 0.9  # shapes cross in front of one another
    assert load_dataset("synthetic-3min").sha256 == dataset.sha256
    assert load_dataset("synthetic-3min", split="val").sha256 != dataset.sha256


def test_training_starts_before_any_video_is_generated_and_the_past_fades(tmp_path, monkeypatch):
    monkeypatch.setattr(synthetic, "_MINUTES", {"train": 2})
    monkeypatch.setenv("ARTSTVG_CACHE_DIR", str(tmp_path))
    samples = load_dataset("synthetic-past-20s", split="train", lazily=True).samples
    assert not list(tmp_path.rglob("*.mp4"))
    samples[0].prepare()
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [samples[0].video]
    frames, first, last = read_all(samples[0].video), [], []
    for sample in (one for one in samples if one.video == samples[0].video):
        x, y = (sample.labels.boxes[:, :2] + sample.labels.boxes[:, 2:]).astype(int).T // 2
        early, late = (frames[sample.labels.frames[n]].rgb[y[n], x[n]] for n in (0, -1))
        first.append(np.abs(early - np.array(synthetic._COLOURS[sample.query.split()[4]])).max())
        last.append(np.abs(late - np.array(synthetic._GREY)).max())
    assert np.median(first) < 20 and np.median(last) < 20


@pytest.mark.parametrize("fades", [False, True])
@pytest.mark.parametrize("length_s", [20, 180, 3600])
def test_a_generated_query_has_one_answer(length_s, fades):
    crossings, targets = synthetic._plan(synthetic.random.Random(length_s), length_s * 16, fades)
    assert {sum(other.kind == one.kind for other in crossings) for one in targets} == {1}


@pytest.mark.parametrize(
    "change", ["null", "scale=160:-2", "scale=300:200,eq=brightness=0.08:contrast=0.9", "fps=30"]
)
def test_a_clip_is_found_in_real_footage_to_the_frame(bikes, tmp_path, change):
    ffmpeg("-ss", 3.6, "-i", bikes, "-t", 4, "-vf", change, "-crf", 34, tmp_path / "clip.mkv")
    clip, source = (thumbnails(probe(path)) for path in (tmp_path / "clip.mkv", bikes))
    assert find_clip(clip, source) == pytest.approx(3.6, abs=1e-3)


def test_a_clip_that_is_elsewhere_or_everywhere_is_not_placed(bikes, tmp_path):
    write_film(tmp_path / "film.mp4", 4)
    ffmpeg("-stream_loop", 2, "-i", tmp_path / "film.mp4", "-c", "copy", tmp_path / "loop.mp4")
    clip = thumbnails(probe(tmp_path / "film.mp4"))
    for source, cause in [(bikes, "not in that video"), (tmp_path / "loop.mp4", "two places")]:
        with pytest.raises(ArtstvgError, match=cause):
            find_clip(clip, thumbnails(probe(source)))


def test_built_windows_hold_the_clip_and_its_shifted_labels(hcstvg, tmp_path):
    (tmp_path / "hcstvg-v2").symlink_to(hcstvg / "HC-STVG2.0")
    arguments = "hcstvg-v2", "train", tmp_path, hcstvg / "sources"
    counts, unreadable = build(["lf-40s", "lf-1min", "lf-5min"], *arguments, 0)
    assert list(counts.values()) == [3, 3, 0]
    assert ["shorter than 300 s" in why for why in unreadable.values()] == [True] * 3
    clips = {s.id: s for s in load_dataset("hcstvg-v2", tmp_path, "train").samples}
    for name, length_s in [("lf-40s", 40), ("lf-1min", 60)]:
        records = json.loads((tmp_path / name / "train.json").read_text())
        for sample in load_dataset(name, tmp_path, "train").samples:
            frames, labels = read_all(sample.video), sample.labels
            assert len(frames) == 10 * length_s and 40 <= labels.frames.start <= len(frames) - 160
            assert np.array_equal(labels.boxes, clips[sample.id].labels.boxes)
            start_s = records[sample.id]["source_start"] + sample.events[0].start
            assert film_box(start_s) == tuple(labels.boxes[0])
            for number, (x1, y1, x2, y2) in zip(
                labels.frames, labels.boxes.astype(int), strict=True
            ):
                assert frames[number].rgb[y1:y2, x1:x2].mean() > 245

    before = (tmp_path / "lf-40s/train.json").read_text()
    kept, lost, _ = sorted((tmp_path / "lf-40s/videos").iterdir())
    lost.unlink()
    written_ns = kept.stat().st_mtime_ns
    build(["lf-40s"], *arguments, 0)
    assert (tmp_path / "lf-40s/train.json").read_text() == before
    assert lost.exists() and kept.stat().st_mtime_ns == written_ns
    with pytest.raises(ArtstvgError, match="seed 1"):
        build(["lf-40s"], *arguments, 1)
