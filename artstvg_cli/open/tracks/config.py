"""Every number between a frame and its tracks, but those of the backbones."""

from dataclasses import dataclass, field

from artstvg_cli.open.backbones.proposals import ProposalConfig
from artstvg_cli.open.backbones.reuse import ReuseConfig
from artstvg_cli.open.tracks.camera import CameraConfig
from artstvg_cli.open.tracks.change import ChangeConfig
from artstvg_cli.open.tracks.colours import ColourConfig
from artstvg_cli.open.tracks.idle import IdleConfig
from artstvg_cli.open.tracks.looks import LookConfig
from artstvg_cli.open.tracks.tracker import TrackerConfig
from artstvg_cli.pace import PaceConfig


@dataclass(frozen=True)
class TracksConfig:
    idle: IdleConfig | None = field(default_factory=IdleConfig)  # None looks at every sample
    reuse: ReuseConfig = field(default_factory=ReuseConfig)
    proposals: ProposalConfig = field(default_factory=ProposalConfig)
    colours: ColourConfig = field(default_factory=ColourConfig)
    change: ChangeConfig = field(default_factory=ChangeConfig)
    camera: CameraConfig | None = field(default_factory=CameraConfig)
    tracker: TrackerConfig = field(default_factory=TrackerConfig)
    looks: LookConfig = field(default_factory=LookConfig)
    pace: PaceConfig = field(default_factory=PaceConfig)
    bookmark_s: float = 20.0  # at least this far apart: the next frame has to be run whole
