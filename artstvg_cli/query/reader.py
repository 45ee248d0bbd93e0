"""The reader turns a sentence into its plan. Nothing after it parses text."""

from dataclasses import replace
from functools import cache, lru_cache, partial

from artstvg_cli.core.plan import Plan, Step, Subject
from artstvg_cli.query.companions import partner_of, with_companions
from artstvg_cli.query.durations import without_duration
from artstvg_cli.query.limits import warnings_for
from artstvg_cli.query.mending import with_tags_mended
from artstvg_cli.query.planning import make_plan
from artstvg_cli.query.spelling import check_spelling
from artstvg_cli.query.tagger import Tagger, load_tagger
from artstvg_cli.query.tags import Word, split_words
from artstvg_cli.runtime.locate import shipped_weights

_FOREIGN_SHARE = 0.5  # with this many strange words, a query is taken for another language
_NOT_ENGLISH = "may be misspelt, rare or not English, and so misread; only English is understood"


@lru_cache(maxsize=4096)
def read(query: str) -> Plan:
    rest, duration = without_duration(query)
    return replace(_read(rest), query=query, duration=duration)


def _read(query: str) -> Plan:
    tagger, typed = _tagger(), split_words(query) or [query.strip()]
    mended, strange = check_spelling(typed, tagger.ids, tagger.taught)
    warnings = [f'"{word}": it is read as "{meant}"' for word, meant in mended.items()]
    if strange:
        warnings.append(", ".join(f'"{word}"' for word in strange) + f": {_NOT_ENGLISH}")
    if len(strange) >= _FOREIGN_SHARE * len(typed) and len(typed) > 1:
        # The backbones know a little of other languages, so they are given it whole.
        whole = Subject(" ".join(typed), "object", is_mass=True)
        return Plan(query, (), (whole,), warnings=tuple(warnings))

    tagged = tagger.tag([mended.get(word, word) for word in typed])
    words = [
        replace(word, text=text, mended=mended.get(text, ""))
        for word, text in zip(tagged, typed, strict=True)
    ]
    words = with_tags_mended(words)
    plan = make_plan(query, words, _owner(words), _steps_of, partial(partner_of, read=read))
    plan = with_companions(plan, words)
    return replace(plan, warnings=(*warnings, *warnings_for(plan, words, tagger.fillers)))


def _owner(words: list[Word]) -> Subject | None:
    """An owner is described as a subject is, so its words are read as a query of their own."""
    named = [word.meant for word in words if word.role == "owner" and word.text != "'s"]
    if not named or len(named) == len(words):
        return None
    return replace(read(" ".join(named)).subjects[0], owner=None)


def _steps_of(phrase: str) -> tuple[Step, ...]:
    """A denied verb's tag does not give its kind, so it is read again without the denial."""
    words = with_tags_mended(_tagger().tag(split_words(f"someone is {phrase}")))
    steps = make_plan(phrase, words, None, lambda _: (), lambda _: None).steps
    return steps or (Step("activity", phrase, phrase),)


@cache
def _tagger() -> Tagger:
    return load_tagger(shipped_weights("reader"))
