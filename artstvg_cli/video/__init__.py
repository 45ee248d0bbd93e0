"""The only code that knows ffmpeg."""

from artstvg_cli.video.probe import VIDEO_SUFFIXES, WHOLE, Span, VideoInfo, probe
from artstvg_cli.video.reader import Frame, FrameReader
from artstvg_cli.video.writer import extract_sound, write_mp4

__all__ = [
    "VIDEO_SUFFIXES",
    "WHOLE",
    "Frame",
    "FrameReader",
    "Span",
    "VideoInfo",
    "extract_sound",
    "probe",
    "write_mp4",
]
