"""From the network's maps to labels: pixels vote for centres, and join the nearest winner."""

from dataclasses import dataclass

import cv2
import numpy as np

from napari_histonuclei.segmentation.pieces import Pieces, Seams, sigmoid

FAINTEST = 0.2  # the lowest probability of nucleus at which a pixel still votes
VOTE_BLUR = 0.6  # in pixels of the maps, as are the next two
PEAK_SPACING = 3
FARTHEST_VOTE = 3.0
FEWEST_VOTES = 0.15
EDGE = 0.45  # an outline follows this probability,
FAINT_EDGE = 0.5  # or this share of its nucleus's highest, where that is lower
EDGE_LOGIT = np.log(EDGE / (1 - EDGE), dtype=np.float32)


def decode(maps: np.ndarray, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Return labels of the given shape, and a confidence for each id from 0 up.

    Faint candidates are kept, so that sensitivity is only a threshold on the confidence.
    """
    election = Election.hold(maps)
    pieces = election.pieces
    wholes = Seams.of(pieces, election.owners, maps).wholes(len(pieces.areas))
    return election.labels(shape, wholes), pieces.joined(wholes).confidence()


@dataclass(frozen=True, eq=False)
class Election:
    """Every peak of votes wins a piece, which is a nucleus or a part of one."""

    votes: np.ndarray  # the (x, y) that each pixel votes for
    territory: np.ndarray  # the piece that a vote for each place goes to
    margin: np.ndarray  # positive inside the outlines
    owners: np.ndarray  # each pixel's piece
    pieces: Pieces

    @classmethod
    def hold(
        cls, maps: np.ndarray, blur: float = VOTE_BLUR, spacing: int = PEAK_SPACING
    ) -> Election:
        (logit, interior), votes = maps[:2], cast_votes(maps)
        voters = np.flatnonzero(logit > _logit(FAINTEST))
        probability, inner = sigmoid(logit.take(voters)), sigmoid(interior.take(voters))
        density = tally(votes.reshape(-1, 2)[voters], inner + 0.1 * probability, logit.shape)
        territory = _territories(cv2.GaussianBlur(density, (0, 0), blur), spacing)

        owners, count = _look_up(territory, votes), int(territory.max()) + 1
        chosen = owners.take(voters)
        highest = np.full(count, FAINTEST, np.float32)
        np.maximum.at(highest, chosen, probability)
        edges = _logit(np.clip(FAINT_EDGE * highest, FAINTEST, EDGE))
        margin = logit - EDGE_LOGIT
        margin.ravel()[voters] = logit.take(voters) - edges[chosen]
        owners *= margin > 0
        return cls(votes, territory, margin, owners, Pieces.of(owners, maps, votes, count))

    @classmethod
    def of_first_look(cls, maps: np.ndarray) -> Election:
        """Saved models learned from these pieces, so they stay as they are when outlining improves."""
        return cls.hold(maps, blur=0.85, spacing=5)

    def labels(self, shape: tuple[int, int], ids: np.ndarray) -> np.ndarray:
        """With each piece under its own one of `ids`."""
        # Enlarging the votes and the margin, not the labels, gives smooth outlines.
        # Each is let go before the next is made, since fresh memory costs more than the sums.
        size = shape[::-1]
        inside = cv2.resize(self.margin, size, interpolation=cv2.INTER_CUBIC) > 0
        labels = _look_up(ids.astype(np.int32)[self.territory], cv2.resize(self.votes, size))
        labels *= inside
        return labels.view(np.uint32)


def cast_votes(maps: np.ndarray) -> np.ndarray:
    """The (x, y) that each pixel takes for the centre of its nucleus."""
    dy, dx = maps[2:]
    rows, columns = (np.arange(length, dtype=np.float32) for length in dy.shape)
    votes = cv2.merge([dx + columns, dy + rows[:, None]])
    # The offset where a vote lands corrects it, which draws a large nucleus's votes together.
    votes += cv2.remap(
        cv2.merge([dx, dy]), votes, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )
    return votes


def tally(ballots: np.ndarray, weights: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """The weight of the votes for each place."""
    height, width = shape
    columns, rows = np.rint(ballots.clip(0, [width - 1, height - 1])).astype(np.intp).T
    density = np.bincount(rows * width + columns, weights, height * width)
    return density.reshape(shape).astype(np.float32)


def _territories(density: np.ndarray, spacing: int) -> np.ndarray:
    """For each place, the id of the nearest peak of votes, or 0 if there is none near."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (spacing, spacing))
    peaks = (density > FEWEST_VOTES) & (density == cv2.dilate(density, disc))
    distance, nearest = cv2.distanceTransformWithLabels((~peaks).view(np.uint8), cv2.DIST_L2, 5)
    return np.where(distance <= FARTHEST_VOTE, nearest, 0)


def _look_up(territory: np.ndarray, votes: np.ndarray) -> np.ndarray:
    return cv2.remap(territory, votes, None, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)


def _logit(probability: np.ndarray | float) -> np.ndarray:
    return np.log(probability / (1 - probability), dtype=np.float32)
