"""The kinds of step, as one table. A new kind is a new row, and a name for the reader to give.

No picture shows "falls": one shows standing, and a later one lying. So a row names the states
before and after, in words for the appearance model, and a state of the box that changes with them.
In the words, `{who}` is "a person", `{thing}` "a door", `{noun}` "door", and `{doing}` the clause.
"""

from dataclasses import dataclass, replace
from typing import Literal

State = tuple[str, ...]  # several wordings of one state

_STANDING = "{who} standing", "{who} walking", "{who} standing upright"
_SITTING = "{who} sitting", "{who} sitting on a chair", "{who} seated"
_LYING = "{who} lying down", "{who} lying on the floor", "{who} lying on a bed"
_BENT = "{who} bending over", "{who} crouching", "{who} leaning forward"
_FRONT = "{who} facing the camera", "{who} seen from the front"
_BACK = "{who} facing away from the camera", "{who} seen from behind"
_HOLDING = "{who} holding {thing}", "{who} carrying {thing}"
_EMPTY_HANDED = "{who}", "{who} with empty hands"
_OPEN = "an open {noun}", "{who} with an open {noun}"
_SHUT = "a closed {noun}", "{who} with a closed {noun}"
_AT_A_DOOR = (
    ("{who} in a doorway",), ("{who} walking through a door",), ("{who} at an open door",),
)  # fmt: skip
_ELSEWHERE = (
    ("{who} in a room",), ("{who} in a street",), ("{who} outdoors",), ("{who} next to a wall",),
    ("{who} behind a pillar",), ("{who} behind a car",),
)  # fmt: skip


@dataclass(frozen=True)
class Kind:
    before: tuple[State, ...] = ()  # any of these may hold before the change,
    after: tuple[State, ...] = ()  # and any of these after it
    # What those states are: a "posture" is one of several, the state of a "thing" only becomes more
    # or less likely, and a "doorway" says whether a track that begins or ends has gone through one.
    crops_show: Literal["posture", "thing", "doorway"] = "posture"
    geometry: str = ""  # the name of a state in `search/when/geometry.py`
    rise: float = 1.0  # how far that state usually rises, or if negative, falls
    # How much each counts: the change in geometry, the change in the crops, and the clause's match.
    weights: tuple[float, float, float] = (1.0, 0.0, 0.0)
    duration_s: float = 1.8  # states are compared over this long, before and after
    margin_s: tuple[float, float] = (0.0, 0.0)  # of its span, before and after the change shows
    pace: Literal["any", "sudden", "gradual"] = "any"
    is_either_way: bool = False  # the opposite change is the same step
    is_held: bool = False  # the step goes on for as long as the state after does
    is_lasting: bool = False  # it is no change, but lasts while its clause and its geometry fit
    is_subtle: bool = False  # often too small to see, so that a long sentence may do without it
    claim: str = ""  # what the verifier should see in it
    claim_at: Literal["start", "end"] = "end"

    @property
    def is_travel(self) -> bool:
        return self.is_lasting and self.geometry not in ("", "active", "still")

    def reversed(self) -> "Kind":
        """Return the step that this one becomes when it is played backwards."""
        states = (self.after, self.before)[:: -1 if self.crops_show == "doorway" else 1]
        return replace(self, before=states[0], after=states[1], rise=-self.rise, claim_at="start")


_ENTER = Kind(_ELSEWHERE, _AT_A_DOOR, "doorway", "in view", duration_s=2.0)
_START = Kind(geometry="moving", rise=0.6, duration_s=1.5)
# The crops change as soon as a hand is on the thing, which is well before it is done with it.
_PICK_UP = Kind(
    (_EMPTY_HANDED,), (_HOLDING,), "thing", weights=(0, 0.4, 0.6), margin_s=(0.5, 1.5),
    is_subtle=True, claim="{who} with {thing}",
)  # fmt: skip
_OPENING = replace(_PICK_UP, before=(_SHUT,), after=(_OPEN,), claim="an open {noun}")
_BEGIN = replace(_PICK_UP, before=(("{who}",),), after=(("{who} {doing}",),), weights=(0, 1, 0),
                 claim="{who} {doing}")  # fmt: skip
_ACTIVITY = Kind(is_lasting=True, is_subtle=True, claim="{who} {doing}")

KINDS = {
    "fall": Kind(
        (_STANDING, _SITTING, _BENT), (_LYING,), geometry="low", rise=0.6,
        weights=(0.55, 0.45, 0), duration_s=1.0, pace="sudden", claim="{who} lying down",
    ),
    "lie-down": Kind(
        (_STANDING, _SITTING, _BENT), (_LYING,), geometry="low", rise=0.4,
        weights=(0.35, 0.65, 0), duration_s=2.5, pace="gradual", claim="{who} lying down",
    ),
    "sit-down": Kind(
        (_STANDING, _BENT, _LYING), (_SITTING,), geometry="low", rise=0.25,
        weights=(0.4, 0.6, 0), claim="{who} sitting",
    ),
    "stand-up": Kind(
        (_SITTING, _LYING), (_STANDING, _BENT), geometry="low", rise=-0.25,
        weights=(0.4, 0.6, 0), claim="{who} standing",
    ),
    "bend": Kind(
        (_STANDING, _SITTING, _LYING), (_BENT,), geometry="low", rise=0.2,
        weights=(0.4, 0.6, 0), duration_s=1.2, is_held=True,
    ),
    "enter": _ENTER,
    "leave": _ENTER.reversed(),
    "start": _START,
    "stop": _START.reversed(),
    "turn": Kind(
        (_FRONT,), (_BACK,), geometry="heading", weights=(0.7, 0.7, 0), duration_s=1.5,
        is_either_way=True, is_subtle=True,
    ),
    "approach": replace(_ACTIVITY, geometry="toward"),
    "pick-up": _PICK_UP,
    "put-down": _PICK_UP.reversed(),
    "open": _OPENING,
    "close": _OPENING.reversed(),
    "activity": _ACTIVITY,
    # The reader gives these one of the names above, and `steps.py` tells them apart by their words.
    "come-closer": replace(_ACTIVITY, geometry="nearer"),
    "go-away": replace(_ACTIVITY, geometry="away"),
    "end-activity": _BEGIN.reversed(),
}  # fmt: skip
