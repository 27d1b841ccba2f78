"""From the network's maps to labels: pixels vote for centres, and join the nearest winner."""

import cv2
import numpy as np

FAINTEST = 0.2  # the lowest probability of nucleus at which a pixel still votes
VOTE_BLUR = 0.85  # in pixels of the maps, as are the next two
PEAK_SPACING = 5
FARTHEST_VOTE = 3.0
FEWEST_VOTES = 0.15
EDGE = 0.45  # an outline follows this probability,
FAINT_EDGE = 0.5  # or this share of its nucleus's highest, where that is lower


def decode(maps: np.ndarray, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Return labels of the given shape, and a confidence for each id from 0 up.

    Faint candidates are kept, so that sensitivity is only a threshold on the confidence.
    """
    logit, interior, dy, dx = maps
    height, width = logit.shape
    votes = cv2.merge(
        [dx + np.arange(width, dtype="f4"), dy + np.arange(height, dtype="f4")[:, None]]
    )
    # The offset where a vote lands corrects it, which draws a large nucleus's votes together.
    votes += cv2.remap(
        cv2.merge([dx, dy]), votes, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )
    voters = np.flatnonzero(logit > _logit(FAINTEST))
    probability, inner = _sigmoid(logit.take(voters)), _sigmoid(interior.take(voters))
    ballots = votes.reshape(-1, 2)[voters].clip(0, [width - 1, height - 1])
    territory = _territories(_tally(ballots, inner + 0.1 * probability, logit.shape))

    owners = _look_up(territory, votes).take(voters).astype(np.intp)
    count = int(territory.max()) + 1
    highest = np.full(count, FAINTEST, np.float32)
    np.maximum.at(highest, owners, probability)
    edges = _logit(np.clip(FAINT_EDGE * highest, FAINTEST, EDGE))
    margin = logit - _logit(EDGE)
    margin.ravel()[voters] = logit.take(voters) - edges[owners]
    inside = (margin.take(voters) > 0) & (owners > 0)
    areas = np.bincount(owners[inside], minlength=count)
    confidence = np.bincount(owners[inside], probability[inside], count) / np.maximum(areas, 1)

    # Enlarging the votes and the margin, not the labels, gives smooth outlines.
    size = shape[::-1]
    labels = _look_up(territory, cv2.resize(votes, size, interpolation=cv2.INTER_LINEAR))
    labels *= cv2.resize(margin, size, interpolation=cv2.INTER_CUBIC) > 0
    return labels.astype(np.uint32), confidence


def _tally(ballots: np.ndarray, weights: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """The smoothed density of votes."""
    columns, rows = np.rint(ballots).astype(np.intp).T
    density = np.bincount(rows * shape[1] + columns, weights, shape[0] * shape[1])
    return cv2.GaussianBlur(density.reshape(shape).astype(np.float32), (0, 0), VOTE_BLUR)


def _territories(density: np.ndarray) -> np.ndarray:
    """For each place, the id of the nearest peak of votes, or 0 if there is none near."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (PEAK_SPACING, PEAK_SPACING))
    peaks = (density > FEWEST_VOTES) & (density == cv2.dilate(density, disc))
    distance, nearest = cv2.distanceTransformWithLabels((~peaks).view(np.uint8), cv2.DIST_L2, 5)
    return np.where(distance <= FARTHEST_VOTE, nearest, 0).astype(np.float32)


def _look_up(territory: np.ndarray, votes: np.ndarray) -> np.ndarray:
    return cv2.remap(territory, votes, None, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)


def _sigmoid(logit: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logit / 2)


def _logit(probability: np.ndarray | float) -> np.ndarray:
    return np.log(probability / (1 - probability), dtype=np.float32)
