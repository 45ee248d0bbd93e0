"""A plan in our own words: the phrases that the backbones and the verifier are asked about."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from artstvg_cli.core.plan import Denial, Plan, Relation, Step, Subject
from artstvg_cli.errors import UsageError
from artstvg_cli.index.colours import COLOURS
from artstvg_cli.query import lexicon
from artstvg_cli.query.companions import group_phrase
from artstvg_cli.query.english import with_article
from artstvg_cli.query.lexicon import COLOUR_OF, SHADES
from artstvg_cli.query.reader import read
from artstvg_cli.query.steps import companions_in, described, step_phrases
from artstvg_cli.steps.kind import StepPhrases

MAX_ALTERNATIVES = 100  # of one query; each is a search of its own
_MAX_CLAIMS = 8  # that are judged apart; the rest count only in the whole sentence


@dataclass(frozen=True)
class Phrases:
    """One subject with one sequence of steps. A query with alternatives has several."""

    kind: str  # "a woman"
    category: str
    noun: str  # "an old woman": its kind, with any adjectives but colours
    subject: str  # "an old woman in a red jacket"
    sentence: str  # "an old woman in a red jacket opening a van"
    other: str  # "a van": the first object besides the subject, if any
    colours: tuple[tuple[str, str], ...]  # the subject's, each on "upper", "lower" or "whole"
    foils: tuple[str, ...]  # the subject in every other colour; none if it names no colour
    ranks: tuple[str, ...]  # such as "left" or "tall": which of several like things is meant
    is_bare: bool  # apart from its ranks and its scene, the query is just a noun
    is_brief: bool  # it names one action that takes seconds, however long its subject stays
    travel: str  # "moving", "still", "left" or "right"; empty if it says none
    claims: tuple[str, ...]  # one at a time: "an old woman", "a woman in a red jacket", ...
    denied: tuple[str, ...]  # "a woman with a hat"
    scene: str  # "a hall"; empty if none is named
    owner: "Phrases | None"
    steps: tuple[StepPhrases, ...] = ()  # what "when" looks for; none if the whole stay will do
    # And what it must not see. Each is under its phrase in `denied`.
    denied_steps: tuple[tuple[str, tuple[StepPhrases, ...]], ...] = ()
    companions: "tuple[Phrases, ...]" = ()  # one for each further participant
    alone: "Phrases | None" = None  # if there are any: the subject, with no word of the others

    @property
    def has_changes(self) -> bool:
        """Whether it has a change of state or several steps. Its sentence then says only who."""
        return _has_changes(self.steps)

    @property
    def every_step(self) -> tuple[StepPhrases, ...]:
        """The steps that are asked for, and those that are denied."""
        return *self.steps, *(step for _, steps in self.denied_steps for step in steps)

    @property
    def denied_in_a_crop(self) -> tuple[str, ...]:
        """What is `denied`, except the steps that "when" can be trusted to see."""
        timed = {
            phrase
            for phrase, steps in self.denied_steps
            if all(x.kind.is_lasting or not x.kind.is_subtle for x in steps)
        }
        return tuple(phrase for phrase in self.denied if phrase not in timed)

    @property
    def is_description(self) -> bool:
        """Whether it says only who or what, and nothing that the subject does."""
        return self.sentence == self.subject


def phrases_of(query: str) -> Phrases:
    """Return the first alternative, with every step in its sentence, as "who" is trained on it."""
    return alternatives(read(query), as_one_sentence=True)[0]


def alternatives(plan: Plan, as_one_sentence: bool = False) -> list[Phrases]:
    sequences: list[tuple[Step, ...]] = [()]
    for step in plan.steps:
        if step.is_alternative:
            sequences = [*dict.fromkeys([*sequences, *((*x[:-1], step) for x in sequences)])]
        else:
            sequences = [(*steps, step) for steps in sequences]
        del sequences[MAX_ALTERNATIVES + 1 :]
    if len(sequences) * len(plan.subjects) > MAX_ALTERNATIVES:
        raise UsageError(f"a query has over {MAX_ALTERNATIVES} alternatives; split it into several")
    every = (
        _with_companions(_with_steps(subject, steps, plan, as_one_sentence), subject, plan)
        for subject in plan.subjects
        for steps in sequences
    )
    return [*dict.fromkeys(every)]


def _has_changes(steps: Sequence[StepPhrases]) -> bool:
    return len(steps) > 1 or not all(step.kind.is_lasting for step in steps)


def _with_companions(phrases: Phrases, who: Subject, plan: Plan) -> Phrases:
    if not (others := companions_in(phrases.steps, plan)):
        return phrases
    companions = tuple(_phrases(x, (), Plan(plan.query, (), ())) for x in others)
    alone = _phrases(who, (), replace(plan, relations=(), companions=()))
    return replace(phrases, companions=companions, alone=alone)


def _with_steps(who: Subject, steps: Sequence[Step], plan: Plan, as_one_sentence: bool) -> Phrases:
    each = step_phrases(steps, who, plan)
    # A part is found only at verification, and so has no track on which to look for a change.
    is_on_track = not (who.owner and who.category == "object")
    is_one_activity = not _has_changes(each)
    affirmed = Plan(plan.query, (), ())
    denied = tuple(
        (phrase, step_phrases(denial.steps, who, affirmed))
        for denial, phrase in zip(plan.denials, _phrases(who, (), plan).denied, strict=False)
        if denial.steps
    )
    denied = denied if is_on_track and not as_one_sentence else ()
    if is_on_track and not (is_one_activity or as_one_sentence):
        only_who = _phrases(who, (), replace(plan, companions=()))
        return replace(only_who, steps=each, denied_steps=denied, travel="")
    whole = _phrases(who, steps if each else (), plan)
    # What is denied of a subject's looks holds while the sentence fits better than the opposite.
    of_looks = (text for x, text in zip(plan.denials, whole.denied, strict=False) if not x.steps)
    baseline = next(of_looks, whole.subject)
    if each and is_one_activity:
        wording = each[0].wording._replace(claim="")  # the sentence itself is verified
        only = replace(each[0], clause=whole.sentence, baseline=baseline, wording=wording)
    elif whole.sentence != baseline or whole.travel or denied:
        only = described(whole.sentence, baseline, whole.travel, bool(plan.companions))
    else:
        return whole
    return replace(whole, steps=(only,), denied_steps=denied)


def _phrases(who: Subject, steps: Sequence[Step], plan: Plan) -> Phrases:
    def named(adjectives: Sequence[str]) -> str:
        words = " ".join([*adjectives, who.kind])
        return words if who.is_mass else with_article(words)

    kind, with_adjectives = named(()), named(who.adjectives)
    uncoloured = [x for x in who.adjectives if x not in {*COLOUR_OF, *SHADES, "and"}]
    subject = " ".join([with_adjectives, *_listed(who.attributes)])
    doings: list[Step | Relation] = [*steps, *plan.relations]
    actions = " and ".join(step.phrase for step in steps)
    group = group_phrase((who, *plan.companions)) if plan.companions else ""
    sentence = " ".join(
        filter(None, [group or subject, actions, *(x.phrase for x in plan.relations)])
    )
    words = subject.split()
    coloured = _colours(words)
    claims = [with_adjectives, *(f"{kind} {x}" for x in who.attributes)]
    claims += [f"{group or kind} {doing.phrase}" for doing in doings] or [*filter(None, [group])]
    owner = _phrases(who.owner, (), Plan(plan.query, (), ())) if who.owner else None
    # A place that only ranks the subject, such as "in the left lane", is settled by geometry.
    scenes = [x for x in plan.scene if not set(x.phrase.split()) & {*who.ranks}]
    return Phrases(
        kind=kind,
        category=who.category,
        noun=named(uncoloured),
        subject=subject,
        sentence=sentence,
        other=next((x.thing for x in doings if x.thing), owner.subject if owner else ""),
        colours=tuple((COLOUR_OF[words[at]], part) for at, part in coloured),
        foils=_foils(words, coloured[0][0]) if coloured else (),
        ranks=who.ranks,
        is_bare=sentence == named(uncoloured),
        is_brief=len(steps) == 1 and steps[0].is_brief,
        travel=plan.travel or "",
        claims=tuple(dict.fromkeys(claims))[:_MAX_CLAIMS],
        denied=tuple(_denied(x, who, kind) for x in plan.denials)[:_MAX_CLAIMS],
        scene=next((x.thing or f"a scene {x.phrase}" for x in scenes), ""),
        owner=owner,
    )


def _listed(attributes: Sequence[str]) -> list[str]:
    """Say "in a hat" and "in jeans" as "in a hat and jeans"."""
    said, last_link = [], ""
    for attribute in attributes:
        link, _, rest = attribute.partition(" ")
        said.append(f"and {rest}" if link == last_link else attribute)
        last_link = link
    return said


def _denied(denial: Denial, who: Subject, kind: str) -> str:
    if denial.form == "before":
        return with_article(f"{denial.phrase} {who.kind}")
    return f"{kind} {denial.phrase}" if denial.form == "after" else denial.phrase


def _colours(subject: list[str]) -> list[tuple[int, str]]:
    """Return each colour word's position, and the part of the box that it describes."""
    upper, lower, small = lexicon.UPPER_BODY, lexicon.LOWER_BODY, lexicon.SMALL_ITEMS
    found = []
    for at, word in enumerate(subject):
        if word in COLOUR_OF:
            item = next((w for w in subject[at + 1 : at + 3] if w in upper | lower | small), "")
            if item not in small:  # too small to show in a box's colours
                found.append(
                    (at, "upper" if item in upper else "lower" if item in lower else "whole")
                )
    return found


def _foils(subject: list[str], at: int) -> tuple[str, ...]:
    named = {COLOUR_OF.get(word) for word in subject[at : at + 3]}  # "black and white"
    return tuple(
        " ".join([*subject[:at], c, *subject[at + 1 :]]) for c in COLOURS if c not in named
    )
