"""Which words of a command line are footage, and which are queries."""

import os
import re
from collections.abc import Sequence
from itertools import pairwise, takewhile
from pathlib import Path

from artstvg_cli.core.urls import parse_url
from artstvg_cli.errors import UsageError

_BEFORE_A_URL = "--live", "--json", "--no-video", "--no-cache", "--"  # these take no value
_LOGIN_AND_HOST = r"[^\s/\\=-][^\s/\\=]+:\S*@[\w.-]+(:\d+)?(/\S*)?"
_ONE_INPUT = "--video", "--track", "--dataset", "--predictions"


def refuse_stray_urls(arguments: Sequence[str]) -> None:
    """Refuse a URL in the wrong place, before some message can repeat it with its password."""
    for before, word in pairwise(["", *arguments]):
        is_value = word.startswith("-") or (before.startswith("-") and before not in _BEFORE_A_URL)
        url = parse_url(word.partition("=")[2] if word.startswith("-") else word)
        if url and not os.path.lexists(word) and (is_value or arguments[0] != "ground"):
            raise UsageError(f"{url.public}: a URL can only be the VIDEO of `artstvg ground`")
        if not url and re.fullmatch(_LOGIN_AND_HOST, word) and not os.path.lexists(word):
            raise UsageError("there is no such file; a URL begins with rtsp:// or the like")


def refuse_repeats(arguments: Sequence[str]) -> None:
    """Refuse a repeated option, whose earlier values the parser would silently drop."""
    names = [word.partition("=")[0] for word in takewhile(lambda word: word != "--", arguments)]
    for name in _ONE_INPUT:
        if names.count(name) > 1:
            raise UsageError(f"{name} takes one value; run the command once for each")


def split_words(first: str, rest: Sequence[str], has_more: bool) -> tuple[list[str], list[str]]:
    """Split the words into inputs, such as a shell's `*.mp4` gives, and queries.

    `has_more` says that `--queries` or `--like` is given, so that no word need be a query.
    """
    from artstvg_cli.video import VIDEO_SUFFIXES, is_stream

    def is_named_as_video(word: str) -> bool:
        return Path(word).suffix.lower() in VIDEO_SUFFIXES

    def is_input(word: str) -> bool:
        # A folder called `people` must not take that query away from a search of one file.
        is_path = os.sep in word or os.path.isdir(first)  # noqa: PTH112
        return os.path.isfile(word) or (is_path and os.path.isdir(word))  # noqa: PTH112, PTH113

    more = list(takewhile(is_input, rest))
    if more and len(more) == len(rest) and not has_more and not Path(more[-1]).suffix:
        more.pop()
    queries = list(rest[len(more) :])
    for query in queries:
        if url := parse_url(query):
            raise UsageError(f"{url.public}: a URL is searched alone, and comes before the queries")
        if is_named_as_video(query):
            cause = "videos come before the queries" if is_input(query) else "no such file"
            raise UsageError(f"{query}: {cause}")
    if more and is_stream(first):
        raise UsageError(f"{more[0]}: a pipe or a URL is searched alone")
    return [first, *more], queries


def refuse_stray_examples(words: Sequence[str]) -> None:
    """Refuse the pictures that `--like *.jpg` leaves among the other arguments."""
    for word in words:
        if re.search(r"\.(jpe?g|png|webp|tiff?|bmp|json#\d+)$", word, re.IGNORECASE):
            raise UsageError(f"{word}: put --like before each example")


def quoting_hint(queries: Sequence[str]) -> str | None:
    if len(queries) < 2 or any(len(query.split()) != 1 for query in queries):
        return None
    return f'these are {len(queries)} queries; for one, put it in quotes: "{" ".join(queries)}"'
