"""A page for reviewing results, which opens from disk and asks nothing of any network."""

from artstvg_cli.outputs.report.folder import MediaFolder
from artstvg_cli.outputs.report.media import Card, cut_media, pick_cards
from artstvg_cli.outputs.report.page import to_html

__all__ = ["Card", "MediaFolder", "cut_media", "pick_cards", "to_html"]
