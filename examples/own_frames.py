"""Search frames from your own source; here OpenCV reads a file, but it could be a camera.

usage: own_frames.py VIDEO QUERY
"""

import sys

import cv2

from artstvg_cli import ground


def frames(path):
    """Pairs of seconds and an RGB picture, at any rate: artstvg takes those that it needs."""
    capture = cv2.VideoCapture(path)
    while (bgr := capture.read()[1]) is not None:
        yield capture.get(cv2.CAP_PROP_POS_MSEC) / 1000, cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)


for tube in ground(frames(sys.argv[1]), sys.argv[2]).results[0].tubes:
    print(f"{tube.start:.1f} to {tube.end:.1f} s, first at {tube.boxes[0].box}")
