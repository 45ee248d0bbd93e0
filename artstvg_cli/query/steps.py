"""A plan's steps in our own words: each gets its kind, with that kind's wording filled in."""

from collections.abc import Sequence
from dataclasses import replace

from artstvg_cli.core.plan import Plan, Step, Subject
from artstvg_cli.query import lexicon
from artstvg_cli.query.companions import group_phrase
from artstvg_cli.query.english import with_article
from artstvg_cli.query.tags import ARTICLES, POSSESSIVES
from artstvg_cli.steps.company import GROUP_LENGTHS, NEARBY_LENGTHS, Reach
from artstvg_cli.steps.families import kind_of
from artstvg_cli.steps.families.travel import MOVEMENTS, STAYING_PUT
from artstvg_cli.steps.kind import Kind, StepPhrases, Wording
from artstvg_cli.steps.lasting import Lasting, movement_of

_LONG_STEPS, _LONG_WORDS = 3, 16  # a sentence is long from this many of either
_INANIMATE = "vehicle", "object"  # in "a door opens", the subject is the step's thing too


def step_phrases(steps: Sequence[Step], who: Subject, plan: Plan) -> tuple[StepPhrases, ...]:
    """A person is only "a person" here, since the rest of the subject is the same in each state."""
    noun = "a person" if who.category == "person" else with_article(who.kind)
    each = [
        _in_company(_filled(step, kind_of(step, who, plan), noun, who), who, plan)
        for step in steps
        if not (_only_stays(step, plan) or (len(steps) == 1 and _only_passes(step, plan)))
    ]
    may_miss_one = len(each) >= _LONG_STEPS or (len(each) > 1 and is_wordy(plan))
    return tuple(replace(x, may_be_missed=may_miss_one and x.kind.is_subtle) for x in each)


def is_wordy(plan: Plan) -> bool:
    return len(plan.query.split()) >= _LONG_WORDS


def described(sentence: str, baseline: str, travel: str, is_group: bool) -> StepPhrases:
    """Return the step that stands for a query which says what holds, and not what happens."""
    kind, reach = Lasting(MOVEMENTS.get(travel)), Reach(GROUP_LENGTHS) if is_group else None
    return StepPhrases(None, kind, sentence, baseline, reach=reach)


def companions_in(steps: Sequence[StepPhrases], plan: Plan) -> tuple[Subject, ...]:
    """Return the plan's companions and a step's partner, who may be only implied by its verb."""
    named = next(((x.step.partner,) for x in steps if x.step and x.step.partner), ())
    implied = (Subject("person", "person"),) * any(step.reach for step in steps)
    return (*plan.companions, *named) or implied


def _in_company(one: StepPhrases, who: Subject, plan: Plan) -> StepPhrases:
    """Where the crop holds a whole group, the verifier is asked about the group."""
    assert one.step
    reach = one.kind.reach
    if one.step.partner:
        return replace(one, reach=reach or Reach(NEARBY_LENGTHS))
    if not (plan.companions or reach):
        return one
    if one.kind.is_lasting or (reach and not reach.is_optional):
        group = group_phrase((who, *plan.companions)) if plan.companions else "two people"
        one = replace(one, wording=one.wording._replace(claim=f"{group} {one.step.phrase}"))
    movement = movement_of(one)
    keeps_pace = bool(movement and (movement.is_travel or movement is STAYING_PUT))
    return replace(one, reach=reach or Reach(GROUP_LENGTHS, keeps_pace=keeps_pace))


def _only_stays(step: Step, plan: Plan) -> bool:
    is_timed = plan.asks == "longest" or plan.duration is not None
    return is_timed and step.phrase.split()[0] in lexicon.STAYING and not step.thing


def _only_passes(step: Step, plan: Plan) -> bool:
    """Whether it says no more than that the subject travels, which boxes show and crops do not."""
    verb, _, rest = step.phrase.partition(" ")
    is_passing = rest in lexicon.PAST or (not rest and plan.asks == "count")
    is_passing &= verb in lexicon.PASSING and step.kind != "approach"
    return plan.travel == "moving" and is_passing


def _filled(step: Step, kind: Kind, noun: str, who: Subject) -> StepPhrases:
    thing = step.thing or _own_thing(step) or (noun if who.category in _INANIMATE else "something")
    first, _, rest = thing.partition(" ")
    bare = rest if first in ARTICLES else thing.replace("something", "object")

    def fill(words: str) -> str:
        return words.format(who=noun, thing=thing, noun=bare, doing=step.phrase)

    before, after = (
        tuple(tuple(map(fill, state)) for state in states)
        for states in (kind.wording.before, kind.wording.after)
    )
    wording = Wording(before, after, fill(kind.wording.claim), fill(kind.wording.thing))
    return StepPhrases(step, kind, fill("{who} {doing}"), noun, wording)


def _own_thing(step: Step) -> str:
    """Return "laptop" for "closing her laptop on the desk"."""
    words = step.phrase.split()
    at = next((n + 1 for n, word in enumerate(words) if word in POSSESSIVES), len(words))
    end = next((n for n in range(at, len(words)) if words[n] in lexicon.LINKS), len(words))
    return " ".join(words[at:end])
