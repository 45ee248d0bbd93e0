"""A plan's steps in our own words: each gets its row of the table of kinds, filled in."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from artstvg_cli.core.plan import Plan, Step, Subject
from artstvg_cli.query import lexicon
from artstvg_cli.query.english import with_article
from artstvg_cli.query.kinds import KINDS, Kind, State
from artstvg_cli.query.tags import ARTICLES, POSSESSIVES

_DIRECTIONS = "left", "right"
_LONG_STEPS, _LONG_WORDS = 3, 16  # a sentence is long from this many of either


@dataclass(frozen=True)
class StepPhrases:
    # As it was typed; None for what holds of a subject with no step: "parked", "holding a box".
    step: Step | None = field(compare=False)
    kind: Kind
    clause: str  # "a man opening a door"
    baseline: str = ""  # "a man": the clause's match is measured against this
    before: tuple[State, ...] = ()
    after: tuple[State, ...] = ()
    claim: str = ""  # for the verifier
    may_be_missed: bool = False  # it is hard to see, and its long sentence can do without it

    @property
    def prompts(self) -> tuple[str, ...]:
        """All that the appearance model has to embed."""
        states = (prompt for state in (*self.before, *self.after) for prompt in state)
        return self.clause, self.baseline, *states


def step_phrases(steps: Sequence[Step], who: Subject, plan: Plan) -> tuple[StepPhrases, ...]:
    """A person is only "a person" here, since the rest of the subject is the same in each state."""
    noun = "a person" if who.category == "person" else with_article(who.kind)
    each = [
        _filled(step, _with_travel(KINDS[row], step, who, plan), noun, who)
        for step, row in _rows(steps, plan)
    ]
    may_miss_one = len(each) >= _LONG_STEPS or (len(each) > 1 and is_wordy(plan))
    return tuple(replace(x, may_be_missed=may_miss_one and _is_hard_to_see(x, who)) for x in each)


def is_wordy(plan: Plan) -> bool:
    return len(plan.query.split()) >= _LONG_WORDS


def _is_hard_to_see(one: StepPhrases, who: Subject) -> bool:
    """A vehicle that enters a lane or a junction may be in the picture all along."""
    names_place = one.kind.crops_show == "doorway" and bool(one.step and one.step.thing)
    return one.kind.is_subtle or (names_place and who.category == "vehicle")


def described(sentence: str, baseline: str, travel: str) -> StepPhrases:
    """Return the step that stands for a query which says what holds, and not what happens."""
    return StepPhrases(None, replace(KINDS["activity"], geometry=travel), sentence, baseline)


def _rows(steps: Sequence[Step], plan: Plan) -> Iterator[tuple[Step, str]]:
    """Yield each step with the name of its row, which is its kind unless its words say more."""
    waiting = [*reversed(steps)]
    while waiting:
        step = waiting.pop()
        row, (verb, *rest) = step.kind, step.phrase.split()
        if row == "stop" and waiting and _stops_doing(step, waiting[-1], plan):
            doing = waiting.pop()
            text = f"{step.text} {doing.text}"
            step, row = replace(doing, kind="stop", text=text), "end-activity"
        elif row in ("enter", "leave") and verb in lexicon.BOARDING and step.thing:
            row = "activity"  # who gets into a car goes out of sight, and who gets out comes in
        elif row == "leave" and {"away", "off"} & {*rest}:
            row = "go-away"
        elif row == "approach" and not step.thing:
            row = "come-closer"
        elif _only_stays(step, plan) or (len(steps) == 1 and _only_passes(step, plan)):
            continue
        yield step, row


def _only_stays(step: Step, plan: Plan) -> bool:
    is_timed = plan.asks == "longest" or plan.duration is not None
    return is_timed and step.phrase.split()[0] in lexicon.STAYING and not step.thing


def _only_passes(step: Step, plan: Plan) -> bool:
    """Whether it says no more than that the subject travels, which boxes show and crops do not."""
    verb, _, rest = step.phrase.partition(" ")
    is_passing = rest in lexicon.PAST or (not rest and plan.asks == "count")
    return plan.travel == "moving" and verb in lexicon.PASSING and is_passing


def _stops_doing(stop: Step, following: Step, plan: Plan) -> bool:
    """ "Stops typing" is one step, and "stops, typing on a phone" is two."""
    is_joined = f"{stop.text} {following.text.split()[0]}" in " ".join(plan.query.lower().split())
    return is_joined and following.kind == "activity" and " " not in stop.text


def _with_travel(kind: Kind, step: Step, who: Subject, plan: Plan) -> Kind:
    """Give an activity the movement that it needs."""
    if not kind.is_lasting or (kind.geometry and plan.travel not in _DIRECTIONS):
        return kind
    verb = step.phrase.split()[0]
    if verb in lexicon.RUNNING and plan.travel not in _DIRECTIONS and who.category != "vehicle":
        return replace(kind, geometry="running")
    if plan.travel and (len(plan.steps) == 1 or verb in lexicon.TRAVELLING):
        return replace(kind, geometry=plan.travel)
    if verb in lexicon.TRAVELLING:
        return replace(kind, geometry="moving" if who.category == "vehicle" else "travelling")
    is_alive = who.category in ("person", "animal")
    is_lively = step.is_brief or verb in lexicon.LIVELY
    return replace(kind, geometry="active") if is_alive and is_lively else kind


def _filled(step: Step, kind: Kind, noun: str, who: Subject) -> StepPhrases:
    thing = step.thing or _own_thing(step) or ("something" if who.category == "person" else noun)
    first, _, rest = thing.partition(" ")
    bare = rest if first in ARTICLES else thing.replace("something", "object")

    def fill(words: str) -> str:
        return words.format(who=noun, thing=thing, noun=bare, doing=step.phrase)

    before, after = (
        tuple(tuple(map(fill, state)) for state in states) for states in (kind.before, kind.after)
    )
    return StepPhrases(step, kind, fill("{who} {doing}"), noun, before, after, fill(kind.claim))


def _own_thing(step: Step) -> str:
    """Return "laptop" for "closing her laptop on the desk"."""
    words = step.phrase.split()
    at = next((n + 1 for n, word in enumerate(words) if word in POSSESSIVES), len(words))
    end = next((n for n in range(at, len(words)) if words[n] in lexicon.LINKS), len(words))
    return " ".join(words[at:end])
