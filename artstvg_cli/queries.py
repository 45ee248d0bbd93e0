"""What counts as a query."""

from collections.abc import Sequence

from artstvg_cli.errors import UsageError

MAX_QUERY_CHARACTERS = 2000
MAX_QUERIES = 1000


def check_queries(queries: Sequence[str]) -> None:
    if not 0 < len(queries) <= MAX_QUERIES:
        raise UsageError(
            f"give between 1 and {MAX_QUERIES} queries for a video, not {len(queries)}"
        )
    for query in queries:
        if not any(character.isalnum() for character in query):
            raise UsageError('a query is empty; describe what to find, such as "the red car"')
        if len(query) > MAX_QUERY_CHARACTERS:
            raise UsageError(f"a query is over the limit of {MAX_QUERY_CHARACTERS} characters")
        if any("\ud800" <= character <= "\udfff" for character in query):
            raise UsageError(f"the query {query!a} is not valid UTF-8")
