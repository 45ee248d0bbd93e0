"""Per-frame probabilities to ranked tubes, in time linear in the video's length. NumPy only."""

from artstvg_cli.tubes.builder import FrameScores, TubeBuilder
from artstvg_cli.tubes.calibration import Calibration
from artstvg_cli.tubes.paper import most_likely_answer

__all__ = ["Calibration", "FrameScores", "TubeBuilder", "most_likely_answer"]
