"""Search by example and within zones, with the real models."""

import logging

import pytest
from helpers import ffmpeg

from artstvg_cli import ArtstvgError


def test_a_whole_photo_finds_its_main_subject_and_a_sentence_narrows_it(
    first_pass, bikes, tmp_path, caplog
):
    caplog.set_level(logging.INFO, "artstvg")
    ffmpeg("-ss", 1.4, "-i", bikes, "-vf", "hflip", "-frames:v", 1, tmp_path / "him.jpg")
    asked = {"like": tmp_path / "him.jpg", "start": 1.2, "end": 5.4}
    result = first_pass.ground(
        bikes, ["a man in a suit", "a dog"], **asked, recorded_at="2024-03-01 12:00Z"
    )
    suit, dog = result.results
    assert "him.jpg: its main subject is a" in caplog.text
    assert suit.query == "like him.jpg: a man in a suit" and not dog.tubes
    assert [tube.recorded_at[:19] for tube in suit.tubes] == ["2024-03-01T12:00:01"]
    # He crosses from the middle to the right.
    (part,) = first_pass.ground(bikes, **asked, zones=["55%,0%,100%,100%"]).results[0].tubes
    assert suit.tubes[0].start < part.start < 2.2
    assert all(timed.box[0] + timed.box[2] > 2 * 352 for timed in part.boxes)


@pytest.mark.parametrize(
    "source",
    [
        *("color=white", "color=black", "color=red", "color=gray,noise=alls=80"),
        # The seed does not fix the colours. The appearance model takes the first pair for a flag.
        "gradients=seed=1:c0=0xf5db2c:c1=0x135537",
        "gradients=seed=1:c0=black:c1=white",
    ],
)
def test_a_picture_with_no_subject_is_refused(first_pass, bikes, tmp_path, source):
    ffmpeg("-f", "lavfi", "-i", source, "-frames:v", 1, tmp_path / "blank.png")
    with pytest.raises(ArtstvgError, match=r"blank\.png: no one and nothing"):
        first_pass.ground(bikes, like=tmp_path / "blank.png", end=1)
