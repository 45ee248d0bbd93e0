"""From tagged words to a plan. Every phrase is brought to one form, however it was worded."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import dropwhile, groupby, pairwise, takewhile
from typing import Literal

from artstvg_cli.core.plan import Denial, Plan, Relation, Step, Subject
from artstvg_cli.query.english import ALWAYS_PLURAL, gerund, may_be_verb, singular, with_article
from artstvg_cli.query.lexicon import KIND_OF_PRONOUN, LINKS, RANK_OF
from artstvg_cli.query.tags import ARTICLES, NOUNS, POSSESSIVES, STEPS, TRAVELS, Word

Words = Sequence[Word]
StepsOf = Callable[[str], tuple[Step, ...]]  # reads a phrase such as "sitting down"
PartnerOf = Callable[[str], Subject | None]  # reads a thing, which may be a person or an animal
_JOINERS = "and", "or", ","
_BEFORE_PASSIVE = "is", "are", "was", "were", "being", "gets", "get", "got"
_LASTING_STEPS = "enter", "leave", "start", "stop", "approach", "activity"  # the others are brief
# Who is carried or ridden often shares one box with the subject, and so has no visit of their own.
_BEARING = "carrying", "holding", "lifting", "riding", "cradling", "wearing"


def make_plan(
    query: str, words: Words, owner: Subject | None, steps_of: StepsOf, partner_of: PartnerOf
) -> Plan:
    nouns = [word.text for word in words if word.role in NOUNS]
    steps, denials = _steps(words, partner_of), tuple(_denials(words, steps_of))
    subjects = [replace(subject, owner=owner) for subject in _subjects(words)]
    if not subjects:
        subjects = [_unnamed_subject(words, bool(steps))]
    travel = _travel(words)
    if travel and not _travel([word for word in words if not word.role.startswith("denied")]):
        denials = ()  # "that is not moving" is measured as "still"
    asked: list[Literal["count", "longest"]] = ["count", "longest"]
    return Plan(
        query,
        tuple(dict.fromkeys(nouns)),
        tuple(dict.fromkeys(subjects)),
        scene=tuple(map(_relation, _runs(words, "scene"))),
        relations=tuple(map(_relation, [*_runs(words, "doing"), *_runs(words, "relation")])),
        steps=steps,
        travel=travel,
        denies=any(word.role == "not" for word in words),
        denials=denials,
        asks=next((x for x in asked if any(x in word.flags for word in words)), None),
        counts_times=any("count" in w.flags and w.text in ("times", "often") for w in words),
    )


def _runs(words: Words, role: str) -> list[list[Word]]:
    return [[*run] for name, run in groupby(words, lambda word: word.role) if name == role]


def _subjects(words: Words) -> Iterator[Subject]:
    """What is said before a noun belongs to it, and so do the clothes and the place after it."""
    heads = [at for at, word in enumerate(words) if word.role in NOUNS]
    if not heads:
        return
    starts = [0]
    for head, next_head in pairwise(heads):
        between = range(head + 1, next_head)
        joiners = (n for n in between if words[n].role == "none" and words[n].text in _JOINERS)
        starts.append(max(joiners, default=head + 1))
    adjectives = ""
    for head, (start, end) in zip(heads, pairwise([*starts, len(words)]), strict=True):
        own, noun = words[start:end], words[head]
        is_mass = "mass" in noun.flags or noun.meant in ALWAYS_PLURAL
        compound = [word.meant for word in words[start:head] if word.role == "compound"]
        kind = KIND_OF_PRONOUN.get(noun.meant) or (noun.meant if is_mass else singular(noun.meant))
        ranks = (RANK_OF[w.meant] for w in own if "rank" in w.flags and w.meant in RANK_OF)
        subject = Subject(
            " ".join([*compound, kind]),
            noun.role,
            attributes=tuple(x for run in _runs(own, "wears") for x in _items(run, "in")),
            ranks=tuple(dict.fromkeys(ranks)),
            is_mass=is_mass,
        )
        if [word.text for word in words[start:head]] != ["or"]:  # "a red car or van": both are red
            adjectives = " ".join(word.meant for word in own if word.role == "adjective")
        for choice in adjectives.split(" or "):  # "a red or blue car" is two subjects
            yield replace(subject, adjectives=tuple(choice.replace(",", " ").split()))


def _unnamed_subject(words: Words, has_steps: bool) -> Subject:
    """Steps and clothes are a person's. Anything else is searched for as it stands."""
    attributes = tuple(x for run in _runs(words, "wears") for x in _items(run, "in"))
    if has_steps or attributes or any(word.role in ("not", "doing") for word in words):
        return Subject("person", "person", attributes=attributes)
    return Subject(" ".join(word.meant for word in words), "object", is_mass=True)


def _items(run: Words, link: str) -> Iterator[str]:
    """Split "in a hat and jeans" into "in a hat" and "in jeans". `link` is the default link."""
    for before, thing, after in _things(run):
        said = " ".join(word.meant for word in before if word.text not in _JOINERS)
        link = {"wears": "wearing", "has": "with", "dressed in": "in"}.get(said, said or link)
        yield " ".join([link, _noun_phrase(thing), *(word.meant for word in after)])
    if all(word.thing == "none" for word in run):
        yield " ".join(word.meant for word in run)


def _things(run: Words) -> Iterator[tuple[Words, Words, Words]]:
    """Yield each thing's words, with those before it. The last also has those after it."""
    spans: list[list[int]] = []
    for at, word in enumerate(run):
        if word.thing == "inside" and spans and spans[-1][1] == at:
            spans[-1][1] = at + 1
        elif word.thing != "none":
            spans.append([at, at + 1])
    for (_, last_end), (start, end) in pairwise([[0, 0], *spans]):
        yield run[last_end:start], run[start:end], run[end:] if end == spans[-1][1] else []


def _noun_phrase(thing: Words) -> str:
    """Return "a red bag" for "the red bag" or "red bag", and for the "red bags" of several."""
    text = [word.meant for word in thing]
    is_kept = text[0] in (*POSSESSIVES, "another", "one", "this") or text[-1] in ALWAYS_PLURAL
    if thing[0].thing != "one" or is_kept or text[-1] in ARTICLES:
        return " ".join(text)
    bare = " ".join(text[1:] or text if text[0] in ARTICLES else [*text[:-1], singular(text[-1])])
    return f"an{bare}" if bare.startswith("other ") else with_article(bare)


def _relation(run: Words) -> Relation:
    things = [*_things(run)]
    parts = [
        part
        for before, thing, after in things
        for part in (*(w.meant for w in before), _noun_phrase(thing), *(w.meant for w in after))
    ]
    # "It" and "his hand" are nothing that the subject could be beside.
    named = (x for _, x, _ in things if x[0].thing == "one" or len(x) > 1)
    thing = next((_noun_phrase(x) for x in named if x[0].text not in POSSESSIVES), "")
    return Relation(" ".join(parts or [word.meant for word in run]).replace(" 's", "'s"), thing)


def _steps(words: Words, partner_of: PartnerOf) -> tuple[Step, ...]:
    begins = [at for at, word in enumerate(words) if word.role in STEPS]
    steps: list[Step] = []
    for start, end in pairwise([*begins, len(words)]):
        verb, before = words[start], words[start - 1].text if start else ""
        rest = [*takewhile(lambda word: word.role == "step", words[start + 1 : end])]
        is_passive = before in _BEFORE_PASSIVE and not verb.meant.endswith(("ing", "s"))
        form = f"being {verb.meant}" if is_passive else gerund(verb.meant)
        relation = _relation([replace(verb, mended=form, thing="none"), *rest])
        kind, thing, partner = verb.role, relation.thing, None
        if kind == "activity" and form not in _BEARING:
            named = {phrase: partner_of(phrase) for phrase in _objects(rest)}
            if partner := next(filter(None, named.values()), None):
                thing = next((x for x, who in named.items() if not who), "")
        step = Step(
            kind,
            " ".join(word.text for word in (verb, *rest)).replace(" 's", "'s"),
            relation.phrase,
            thing,
            is_brief=kind not in _LASTING_STEPS or "brief" in verb.flags,
            is_alternative=before == "or" and bool(steps),
            partner=partner,
        )
        steps.insert(max(0, len(steps) - ("earlier" in verb.flags)), step)
    return tuple(_with_activities_joined(steps))


def _objects(words: Words) -> Iterator[str]:
    """Yield "a bag" and "a woman" for "the bag to a woman". Only the first is tagged as a thing."""
    yield from (_noun_phrase(thing) for _, thing, _ in _things(words))
    untagged = [word.meant for word in words if word.thing == "none"]
    for at in (at for at, word in enumerate(untagged) if word in (*ARTICLES, *POSSESSIVES)):
        if named := [*takewhile(lambda x: x not in LINKS | {*ARTICLES}, untagged[at + 1 :])]:
            yield with_article(" ".join(named))


def _with_activities_joined(steps: Sequence[Step]) -> list[Step]:
    joined: list[Step] = []
    for step in steps:
        if joined and joined[-1].kind == step.kind == "activity" and not step.is_alternative:
            last = joined.pop()
            text, phrase = f"{last.text} and {step.text}", f"{last.phrase} and {step.phrase}"
            last = replace(
                last, thing=last.thing or step.thing, partner=last.partner or step.partner
            )
            joined.append(replace(last, text=text, phrase=phrase, is_brief=False))
        else:
            joined.append(step)
    return joined


def _denials(words: Words, steps_of: StepsOf) -> Iterator[Denial]:
    for is_denied, group in groupby(words, lambda word: word.role.startswith("denied")):
        first, *rest = run = [*group]
        if not is_denied:
            continue
        if first.role == "denied-step":
            # An adverb may come before the verb: "does not suddenly stop".
            verb, *rest = [*dropwhile(lambda word: not may_be_verb(word.meant), run)] or run
            phrase = _relation([replace(verb, mended=gerund(verb.meant)), *rest]).phrase
            yield Denial(phrase, steps=steps_of(phrase))
        elif first.role == "denied-adjective":
            yield from (Denial(w.meant, "before") for w in run if w.text not in _JOINERS)
        elif first.role == "denied-noun":
            *others, noun = (word.meant for word in run if word.text not in ARTICLES or not rest)
            yield Denial(with_article(" ".join([*others, singular(noun)])), "instead")
        else:
            yield from map(Denial, _items(run, "with"))


def _travel(words: Words) -> str | None:
    """Return how the subject moves, if the query says just one thing about that."""
    opposite = {"moving": "still", "still": "moving"}
    said = {
        opposite.get(travel) if word.role.startswith("denied") else travel
        for word in words
        for travel in TRAVELS
        if travel in word.flags
        and "brief" not in word.flags  # who "passes the ball" may stand still
        and word.role not in ("step", "aside", "purpose", "none")
    } - {None}
    if said & {"left", "right"}:
        said.discard("moving")
    has_stop = any(word.role == "stop" for word in words)  # it both moves and does not
    return said.pop() if len(said) == 1 and not has_stop else None
