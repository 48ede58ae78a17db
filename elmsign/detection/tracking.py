"""Follow signs from frame to frame, so that each physical sign is one track.

A box of side s at (x, y) shows a sign at (x, y, 1) / s, in units of the sign's own size. While the
camera moves steadily, that point moves along a straight line, however fast the box grows.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count

import numpy as np
from scipy.optimize import linear_sum_assignment

from elmsign.arrays import Array
from elmsign.detection.boxes import centres, edges, sides
from elmsign.detection.detector import Found

PATIENCE, PATIENT_FRAMES = 1.5, 2
"""A track ends once it has been missed for more than these seconds and these frames."""
MEMORY = 0.4
"""The line goes through the sightings of the last this many seconds, and through two at least."""
JITTER, DRIFT, UNKNOWN_DRIFT, MOST_DRIFT = 1.2, 6.0, 14.0, 7.0
"""How far to the side a box may lie from its prediction, in sides: at once, a second, at most."""
UPRIGHT = 0.7
"""The share of that which holds upwards, since a car turns more than it pitches."""
GROWTH_JITTER, GROWTH_DRIFT = 0.4, 0.6
"""The same for the logarithm of its side."""
STOPPED, YOUNG, OTHER_NAME = 0.2, 0.2, 0.15
"""Costs of a sudden stop, a short track and a new name. A cost of 1 rules a box out."""
STRICTER = 2
"""How much better a box of a new name must fit, and more the longer a clear sign has been lost."""
EVIDENCE, MOST_EVIDENCE = 0.19, 2.8
"""A sign is seen for these seconds, or in this many frames."""
CLEAR_SIDE = 26
"""A box of fewer pixels counts for less, since it is often lost or misnamed in the next frame."""


def evidence(probability: float, side: float) -> float:
    return probability * min(side / CLEAR_SIDE, 1)


@dataclass(eq=False)
class Track:
    number: int
    recent: deque[tuple[float, Array]] = field(default_factory=lambda: deque(maxlen=30))
    """Times, each with the box's x and y from the frame's centre, and its side."""
    labels: deque[int] = field(default_factory=lambda: deque(maxlen=4))
    missed: int = 0

    def costs(self, time: float, boxes: Array, labels: Array) -> Array:
        """How badly each box would continue the track."""
        then, last = self.recent[-1]
        gap, growth = time - then, GROWTH_JITTER + GROWTH_DRIFT * min(time - then, 0.5)

        def from_guess(guess: Array, drift: float) -> Array:
            moved = np.hypot(*(guess - last).T[:2])
            reach = boxes[:, 2] * (JITTER + min(drift * gap, MOST_DRIFT)) + moved / 2
            across, upwards, _ = (boxes - guess).T / reach
            grown = np.log(boxes[:, 2] / guess[..., 2]) / growth
            return np.asarray(across**2 + (upwards / UPRIGHT) ** 2 + grown**2)

        if len(self.recent) == 1:
            # Driving ahead, a sign moves outwards as it grows.
            costs = from_guess(last * np.sqrt(boxes[:, 2:] / last[2]), UNKNOWN_DRIFT)
        else:
            ahead, stopped = from_guess(self._ahead(time), DRIFT), from_guess(last, DRIFT)
            costs = np.minimum(ahead, stopped + STOPPED)
        lost = gap if self.missed and last[2] >= CLEAR_SIDE else 0
        renamed = OTHER_NAME + STRICTER * (1 + 2 * lost) * costs
        named_so = [label in self.labels for label in labels]
        return np.where(named_so, costs, renamed) + YOUNG / len(self.recent)

    def is_over(self, time: float, middle: Array) -> bool:
        """Whether the sign has been missed for long, or has left the frame with this middle."""
        if self.missed and len(self.recent) > 2 and (abs(self._ahead(time)[:2]) > middle).any():
            return True
        return self.missed > PATIENT_FRAMES and time - self.recent[-1][0] > PATIENCE

    def _ahead(self, time: float) -> Array:
        times, boxes = map(np.array, zip(*self.recent, strict=True))
        used = times >= min(times[-1] - MEMORY, times[-2])
        points = np.column_stack([boxes[used, :2], np.ones(used.sum())]) / boxes[used, 2:]
        offsets = times[used] - times[used].mean()
        # The ridge keeps two noisy boxes a moment apart from giving a wild speed.
        speed = offsets @ points / (offsets @ offsets + 0.002)
        x, y, depth = points.mean(0) + speed * (time - times[used].mean())
        return np.array([x, y, 1]) / max(depth, points[-1, 2] / 3)


@dataclass(eq=False)
class Tracker:
    numbers: Iterator[int] = field(default_factory=lambda: count(1))
    alive: list[Track] = field(default_factory=list)
    frames: int = 0
    time: float = 0

    @property
    def least_evidence(self) -> float:
        """The `evidence` that makes a track a sign. It grows with the frame rate."""
        rate = (self.frames - 1) / self.time if self.time > 0 else 0
        return min(EVIDENCE * rate, MOST_EVIDENCE)

    def __call__(self, found: Found, time: float, shape: tuple[int, ...]) -> list[int]:
        """Each box's track, in the next frame, whose pixels have this shape."""
        self.frames, self.time, spans = self.frames + 1, time, edges(found.corners)
        middle = np.array(shape[1::-1]) / 2
        boxes = np.column_stack([centres(spans) - middle, np.sqrt(sides(spans).prod(1))])
        self.alive = [track for track in self.alive if not track.is_over(time, middle)]
        costs = np.empty((len(self.alive), len(boxes)))
        for k, track in enumerate(self.alive):
            costs[k] = track.costs(time, boxes, found.labels) if len(boxes) else ()
            track.missed += 1
        pairs = zip(*linear_sum_assignment(costs.clip(max=1)), strict=True)
        matched = {box: self.alive[k] for k, box in pairs if costs[k, box] < 1}
        for k, box in enumerate(boxes):
            if k not in matched:
                matched[k] = Track(next(self.numbers))
                self.alive.append(matched[k])
            matched[k].recent.append((time, box))
            matched[k].labels.append(found.labels[k])
            matched[k].missed = 0
        return [matched[k].number for k in range(len(boxes))]
