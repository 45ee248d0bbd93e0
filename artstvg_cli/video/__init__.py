"""Reading and writing video, and finding it in folders. No other package knows ffmpeg."""

from artstvg_cli.video.footage import Coverage, FileFootage, Footage, Frames, IterableFootage
from artstvg_cli.video.info import WHOLE, ReadOptions, Span, VideoInfo, parse_fps, parse_track
from artstvg_cli.video.opening import is_stream, open_footage, tracks_of
from artstvg_cli.video.pictures import pictures_at, sequences
from artstvg_cli.video.probe import VIDEO_SUFFIXES, probe
from artstvg_cli.video.raw import Frame
from artstvg_cli.video.reader import FrameReader, at_real_rate
from artstvg_cli.video.recording import Recording
from artstvg_cli.video.writer import extract_sound, sound_bytes, write_mp4

__all__ = [
    "VIDEO_SUFFIXES",
    "WHOLE",
    "Coverage",
    "FileFootage",
    "Footage",
    "Frame",
    "FrameReader",
    "Frames",
    "IterableFootage",
    "ReadOptions",
    "Recording",
    "Span",
    "VideoInfo",
    "at_real_rate",
    "extract_sound",
    "is_stream",
    "open_footage",
    "parse_fps",
    "parse_track",
    "pictures_at",
    "probe",
    "sequences",
    "sound_bytes",
    "tracks_of",
    "write_mp4",
]
