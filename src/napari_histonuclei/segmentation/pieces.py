"""Judges the pieces that the votes give: which are one nucleus, and how sure each nucleus is.

Both judgements are logistic regressions, which `training/judges.py` fits.
"""

from dataclasses import dataclass

import numpy as np

# Each has a weight for every column of its signs, and then a constant.
JOINING = np.array([8.87, -0.36, -3.53, 2.71, -0.3, -1.19, 3.02, -2.05])
KEEPING = np.array([4.173, -0.267, -2.347, 0.233, -2.746])


@dataclass(frozen=True, eq=False)
class Pieces:
    """Sums over each piece's pixels, by id from 0. Joining two pieces adds their columns."""

    sums: np.ndarray

    @classmethod
    def of(cls, owners: np.ndarray, maps: np.ndarray, votes: np.ndarray, count: int) -> Pieces:
        """`owners` is each pixel's piece, and `votes` the (x, y) that it voted for."""
        places = np.flatnonzero(owners)
        y, x = np.divmod(places, owners.shape[1])
        to_x, to_y = votes.reshape(-1, 2)[places].T.astype(float)
        nuclear, inner = (sigmoid(logit.take(places)) for logit in maps[:2])
        values = None, nuclear, inner, y, x, y * y, x * x, x * y, to_y, to_x, to_y**2 + to_x**2
        ids = owners.take(places)
        return cls(np.array([np.bincount(ids, value, count) for value in values], float))

    @property
    def areas(self) -> np.ndarray:
        return self.sums[0]

    def traits(self) -> dict[str, np.ndarray]:
        area = np.maximum(self.areas, 1)
        nuclear, inner, y, x, yy, xx, xy, to_y, to_x, to_square = self.sums[1:] / area
        moments = (yy - y * y + 1 / 12) * (xx - x * x + 1 / 12) - (xy - x * y) ** 2
        return {
            "nuclear": nuclear,
            "inner": inner,
            "size": np.log(area),
            "fullness": np.minimum(area / (4 * np.pi * np.sqrt(moments)), 1),  # 1 for an ellipse
            "scatter": np.log(np.maximum(to_square - to_y**2 - to_x**2, 0) + 0.05),  # of its votes
            "off_centre": np.hypot(to_y - y, to_x - x) / np.sqrt(area),
        }

    def joined(self, into: np.ndarray) -> Pieces:
        return Pieces(np.array([np.bincount(into, row, len(into)) for row in self.sums]))

    def signs_of_keeping(self) -> np.ndarray:
        traits = self.traits()
        return np.column_stack([traits[k] for k in ("nuclear", "scatter", "off_centre", "size")])

    def confidence(self) -> np.ndarray:
        return sigmoid(self.signs_of_keeping() @ KEEPING[:-1] + KEEPING[-1])


@dataclass(frozen=True, eq=False)
class Seams:
    """Each pair of pieces that touch, with the signs that the two are one nucleus."""

    larger: np.ndarray
    smaller: np.ndarray
    signs: np.ndarray

    @classmethod
    def of(cls, pieces: Pieces, owners: np.ndarray, maps: np.ndarray) -> Seams:
        sides = _pixels_astride(owners)
        ids = np.sort(owners.take(sides), 0).astype(np.intp)
        count = len(pieces.areas)
        keys, seam, lengths = np.unique(ids[0] * count + ids[1], False, True, True)
        first, second = np.divmod(keys, count)
        swapped = pieces.areas[first] < pieces.areas[second]
        larger, smaller = np.where(swapped, [second, first], [first, second])

        interior, dy, dx = (values.take(sides) for values in maps[1:])
        inner = np.bincount(seam, sigmoid(interior.min(0))) / lengths
        jump = np.bincount(seam, np.hypot(dy[0] - dy[1], dx[0] - dx[1])) / lengths
        each, both = pieces.traits(), Pieces(pieces.sums[:, larger] + pieces.sums[:, smaller])
        signs = [
            inner,
            np.log(jump + 0.1),
            each["inner"][larger],
            each["off_centre"][larger],
            each["size"][smaller],
            each["fullness"][smaller],
            both.traits()["fullness"],
        ]
        return cls(larger, smaller, np.column_stack(signs))

    def wholes(self, count: int) -> np.ndarray:
        """For each piece, the id of its nucleus. It joins the likeliest of its larger neighbours."""
        odds, into = self.signs @ JOINING[:-1] + JOINING[-1], np.arange(count)
        likeliest_last = np.argsort(odds)[np.count_nonzero(odds <= 0) :]
        into[self.smaller[likeliest_last]] = self.larger[likeliest_last]
        while (into != into[into]).any():
            into = into[into]
        return into


def _pixels_astride(owners: np.ndarray) -> np.ndarray:
    """The flat places, (2, n), of neighbouring pixels that belong to two pieces."""
    flat, width, pairs = owners.ravel(), owners.shape[1], []
    for step in (1, width):
        here, there = flat[:-step], flat[step:]
        places = np.flatnonzero((here != there) & (here > 0) & (there > 0))
        if step != width:
            places = places[(places + 1) % width > 0]
        pairs.append([places, places + step])
    return np.hstack(pairs)


def sigmoid(logit: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logit / 2)
