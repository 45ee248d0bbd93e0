"""The only code that knows ffmpeg."""

from artstvg_cli.video.footage import Extent, FileFootage, Footage, Frames, OwnFootage, open_footage
from artstvg_cli.video.probe import VIDEO_SUFFIXES, WHOLE, Span, VideoInfo, probe
from artstvg_cli.video.raw import Frame
from artstvg_cli.video.reader import FrameReader
from artstvg_cli.video.writer import extract_sound, write_mp4

__all__ = [
    "VIDEO_SUFFIXES",
    "WHOLE",
    "Extent",
    "FileFootage",
    "Footage",
    "Frame",
    "FrameReader",
    "Frames",
    "OwnFootage",
    "Span",
    "VideoInfo",
    "extract_sound",
    "open_footage",
    "probe",
    "write_mp4",
]
