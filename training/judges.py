"""Fit the weights by which pieces are joined and nuclei are kept, and print them.

    python -m training.judges

They must suit maps of unseen tissue, so two quick teachers each map the other's patients.
"""

import numpy as np
from sklearn.linear_model import LogisticRegression

from napari_histonuclei.core.nuclei import USUAL_CONFIDENCE
from napari_histonuclei.segmentation import pieces
from napari_histonuclei.segmentation.settings import Settings
from napari_histonuclei.segmentation.votes import Election
from training.atlas import Atlas
from training.datasets import Example, example_odds, load_examples
from training.train import train_teacher
from training.validation import maps_of

USUAL_AJI = 0.65
LENIENCE = (
    0.66  # added to the log odds of keeping: where the AJI of the same maps is best for its PQ
)
type Cases = tuple[np.ndarray, np.ndarray]  # signs, and what saying yes would add to the AJI


def worth(shared: np.ndarray, areas: np.ndarray, true_areas: np.ndarray) -> float:
    """What some found nuclei (columns) and the true ones they meet (rows) add to an AJI's pixels."""
    rows = np.arange(len(shared))
    best = (shared / (true_areas[:, None] + areas - shared)).argmax(1)
    met = shared[rows, best]
    union = (true_areas + areas[best] * (met > 0) - met).sum()
    return met.sum() - USUAL_AJI * (union + np.delete(areas, best[met > 0]).sum())


def gain(table: np.ndarray, ids: list[int], instead: np.ndarray) -> float:
    """Of one nucleus in place of some. `table` counts pixels by true id (rows) and found id."""
    rows = np.flatnonzero(table[1:, ids].sum(1) + instead[1:]) + 1
    others = table[:, np.setdiff1d(np.flatnonzero(table[rows].sum(0)), [0, *ids])]
    before, after = (
        worth(found[rows], found.sum(0), table[rows].sum(1))
        for found in (np.column_stack([others, part]) for part in (table[:, ids], instead))
    )
    return (after - before) / table[1:].sum()


def large_enough(example: Example, table: np.ndarray) -> np.ndarray:
    diameters = 2 * np.sqrt(table.sum(0) / np.pi) * example.pixel_size_um
    return diameters >= Settings().min_diameter_um


def overlap_table(example: Example, election: Election, ids: np.ndarray) -> np.ndarray:
    truth = example.labels.astype(int)
    found = election.labels(example.mapped_shape, ids)[: truth.shape[0], : truth.shape[1]]
    counts = np.bincount((truth * len(ids) + found).ravel(), minlength=(truth.max() + 1) * len(ids))
    return counts.reshape(-1, len(ids))


def joining_cases(example: Example, maps: np.ndarray) -> Cases:
    election = Election.hold(maps)
    table = overlap_table(example, election, np.arange(len(election.pieces.areas)))
    seams = pieces.Seams.of(election.pieces, election.owners, maps)
    # Left unjoined, a tiny or faint piece is dropped.
    kept = large_enough(example, table) & (election.pieces.traits()["nuclear"] >= USUAL_CONFIDENCE)
    unjoined = table * kept
    unjoined[:, 0] = table.sum(1) - unjoined[:, 1:].sum(1)
    matter = kept[seams.larger] | kept[seams.smaller]
    pairs = np.column_stack([seams.larger, seams.smaller])[matter].tolist()
    gains = [gain(unjoined, pair, table[:, pair].sum(1)) for pair in pairs]
    return seams.signs[matter], np.array(gains)


def keeping_cases(example: Example, maps: np.ndarray) -> Cases:
    election = Election.hold(maps)
    seams = pieces.Seams.of(election.pieces, election.owners, maps)
    wholes = seams.wholes(len(election.pieces.areas))
    table = overlap_table(example, election, wholes)
    ids = np.flatnonzero(large_enough(example, table))[1:]
    gains = [-gain(table, [label], 0 * table[:, label]) for label in ids]
    return election.pieces.joined(wholes).signs_of_keeping()[ids], np.array(gains)


def regress(cases: list[Cases], odds: list[float]) -> np.ndarray:
    """Each case counts by what is at stake, so even odds are where yes and no are worth the same."""
    signs = np.vstack([signs for signs, _ in cases])
    gains = np.concatenate([gains * share for (_, gains), share in zip(cases, odds, strict=True)])
    model = LogisticRegression(solver="newton-cholesky")
    model.fit(signs, gains > 0, abs(gains) / abs(gains).mean())
    return np.append(model.coef_, model.intercept_)


def fit_judges(examples: list[Example], maps: list[np.ndarray]) -> None:
    odds = example_odds(examples)
    pieces.JOINING[:] = regress([*map(joining_cases, examples, maps, strict=True)], odds)
    keeping = regress([*map(keeping_cases, examples, maps, strict=True)], odds)
    keeping[-1] += LENIENCE
    pieces.KEEPING[:] = keeping / 1.5  # to spread the confidences over the sensitivity's range
    pieces.KEEPING[-1] += np.log(USUAL_CONFIDENCE / (1 - USUAL_CONFIDENCE))
    print("JOINING", pieces.JOINING.round(2).tolist(), "KEEPING", pieces.KEEPING.round(3).tolist())


if __name__ == "__main__":
    everything = load_examples()
    patients = sorted({(example.dataset, example.patient) for example in everything})
    halves = [[e for e in everything if (e.dataset, e.patient) in patients[n::2]] for n in (0, 1)]
    teachers = [train_teacher(Atlas(half), 1200) for half in halves[::-1]]
    fit_judges(
        halves[0] + halves[1],
        [maps_of(t, example) for t, half in zip(teachers, halves, strict=True) for example in half],
    )
