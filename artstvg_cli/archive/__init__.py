"""Searching a folder: which files, and which of them are done already."""

from artstvg_cli.archive.last_run import RunRecord
from artstvg_cli.archive.ledger import Ledger
from artstvg_cli.archive.walk import Listing, list_inputs, list_videos

__all__ = ["Ledger", "Listing", "RunRecord", "list_inputs", "list_videos"]
