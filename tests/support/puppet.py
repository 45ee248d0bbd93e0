"""A drawn man in a drawn room, who does what a script says. The real models take him for a man."""

from fractions import Fraction

import cv2
import numpy as np

from artstvg_cli.video import write_mp4

FPS = 8
_SIZE_PX, _FLOOR_PX, _FINE = (512, 384), 340, 2
# Angles in degrees: the torso from upright, and the thighs, shins and arms from hanging.
STANDING = {"torso": 0, "thigh": 0, "shin": 0, "arm": 8, "hip": 112}
SITTING = {"torso": -4, "thigh": 88, "shin": 0, "arm": 35, "hip": 64}
LYING = {"torso": -88, "thigh": 90, "shin": 90, "arm": 80, "hip": 18}
BENT = {"torso": 95, "thigh": 8, "shin": -6, "arm": 5, "hip": 110}
_SKIN, _SHIRT, _TROUSERS, _DARK = (232, 184, 150), (200, 35, 40), (40, 60, 120), (45, 32, 25)


def film(folder, *script, **room):
    write_mp4(
        path := folder / "a.mp4", (x for _, x in act(*script, **room)), _SIZE_PX, Fraction(FPS)
    )
    return path


def act(*script, chair_x=None, has_bed=False):
    """Yield (time, picture). The script has (time, changes), between which he moves evenly.

    Besides a pose, the changes may give his `x`, how far the `door` is open, from 0 to 1, and
    whether he has lifted a `box` off the floor, 0 or 1.
    """
    state, states = STANDING | {"x": 256, "door": -1, "box": -1}, []
    for _, changes in script:
        states.append(state := state | changes)
    times_s = [time_s for time_s, _ in script]

    def at(time_s):
        return {name: np.interp(time_s, times_s, [x[name] for x in states]) for name in state}

    facing = 1
    for time_s in np.arange(0, times_s[-1], 1 / FPS):
        now = at(time_s)
        speed = at(time_s + 0.05)["x"] - now["x"]
        facing = np.sign(speed) or facing
        yield (
            float(time_s),
            _draw(now, facing, 24 * np.sin(6 * time_s) * bool(speed), chair_x, has_bed),
        )


def _draw(now, facing, stride, chair_x, has_bed):
    rgb = np.full((_SIZE_PX[1] * _FINE, _SIZE_PX[0] * _FINE, 3), (222, 216, 200), np.uint8)

    def fine(*points):
        return np.round(np.array(points) * _FINE).astype(np.int32)

    def shape(colour, *points):
        cv2.fillPoly(rgb, [fine(*points)], colour)

    def block(colour, left, top, right, bottom):
        shape(colour, (left, top), (right, top), (right, bottom), (left, bottom))

    def limb(colour, width, start, length, degrees):
        end = start + length * np.array([facing * np.sin(a := np.radians(degrees)), np.cos(a)])
        cv2.line(rgb, *fine(start, end).tolist(), colour, width * _FINE)
        return end

    block((170, 130, 90), 0, _FLOOR_PX - 30, *_SIZE_PX)
    for x in range(0, _SIZE_PX[0], 64):
        block((140, 104, 70), x, _FLOOR_PX - 30, x + 1, _SIZE_PX[1])
    block((250, 250, 250), 30, 40, 130, 130)
    block((130, 190, 235), 36, 46, 124, 124)
    if (opened := now["door"]) >= 0:
        edge = 430 - 100 * (1 - 0.75 * opened)
        block((250, 250, 250), 322, 62, 438, 312)
        block((25, 25, 30), 330, 70, 430, 312)
        swing = 22 * opened
        shape((130, 80, 40), (edge, 70 - swing), (430, 70), (430, 312), (edge, 312 + swing))
        limb((240, 200, 60), 9, np.array([edge + 10, 195]), 0, 0)
    if chair_x:
        for part in (-34, 205, -26, 340), (-34, 288, 34, 297), (26, 290, 34, 340):
            block((90, 55, 30), chair_x + part[0], part[1], chair_x + part[2], part[3])
    if has_bed:
        for part in (150, 190, 162, 322), (410, 235, 422, 322), (150, 280, 422, 296):
            block((90, 55, 30), *part)
        block((245, 245, 250), 162, 250, 410, 282)
        block((150, 190, 230), 164, 234, 215, 252)

    hip, upward = np.array([now["x"], _FLOOR_PX - now["hip"]]), 180 - now["torso"]
    for swing in -stride - 4, stride + 4:
        knee = limb(_TROUSERS, 22, hip, 54, now["thigh"] + swing)
        ankle = limb(_TROUSERS, 18, knee, 52, shin := now["shin"] + swing - abs(stride) / 2)
        limb(_DARK, 11, ankle, 18, shin + 80)
    shoulder = limb(_SHIRT, 38, limb(_SHIRT, 36, hip, 12, upward), 54, upward)
    head = limb(_SKIN, 12, shoulder, 36, upward)
    limb(_DARK, 34, head, 5, upward + 50)
    limb(_SKIN, 28, limb(_SKIN, 28, head, 4, upward - 120), 0, 0)
    limb(_DARK, 3, limb(_SKIN, 1, head, 11, upward - 85), 0, 0)
    elbow = limb((165, 25, 30), 15, shoulder, 40, now["arm"] - stride)
    hand = limb(_SKIN, 11, elbow, 38, now["arm"] - stride + 20)
    if now["box"] >= 0:
        x, y = hand + np.array([18, -8]) if now["box"] > 0.5 else (350, _FLOOR_PX - 22)
        block((196, 150, 88), x - 30, y - 24, x + 30, y + 24)
        block((150, 108, 56), x - 5, y - 24, x + 5, y - 4)
        limb(_SKIN, 13, hand, 0, 0)
    return cv2.resize(rgb, _SIZE_PX, interpolation=cv2.INTER_AREA)
