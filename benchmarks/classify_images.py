"""Image classifiers by patient; with --paper, the paper's recipe, and under its own protocol too."""

import sys

import numpy as np
from sklearn.model_selection import StratifiedKFold

from benchmarks.common import data, show
from napari_histonuclei.classification.evaluation import balanced_score
from napari_histonuclei.classification.images.dataset import read_cases, tidy_cases
from napari_histonuclei.classification.images.fitting import fit_recipe, make_learner
from napari_histonuclei.classification.images.train import describe_cases
from napari_histonuclei.classification.settings import ImageTraining
from napari_histonuclei.classification.splits import grouped_folds
from napari_histonuclei.core.progress import silent

SETS = ("ucsb", "breakhis-100x", "breakhis-400x")


def load(name, recipe):
    cases = tidy_cases(read_cases(data() / "diagnosis" / name))
    examples = describe_cases(cases, recipe, None, silent)[0]
    y, patients = (
        np.unique([getattr(e.case, part) for e in examples], return_inverse=True)[1]
        for part in ("class_name", "patient")
    )
    return [example.views for example in examples], y, patients


def held_out(views, y, groups, folds, variants):
    """Balanced accuracy for each of the settings, which differ only in their classifier.

    Each sample is scored by its first view, and trains with all of them.
    """
    predicted = np.zeros((len(variants), len(y)), int)
    for train, test in folds:
        rows = np.repeat(train, len(views[0]))
        training = [view for row in train for view in views[row]]
        fitted = fit_recipe(training, y[rows], groups[rows], variants[0], silent)
        known, unknown = (
            fitted.pipeline[:-1].transform(fitted.rows(some))
            for some in (training, [views[row][0] for row in test])
        )
        for number, settings in enumerate(variants):
            predicted[number, test] = make_learner(settings).fit(known, y[rows]).predict(unknown)
    return [balanced_score(y, guesses) for guesses in predicted]


def by_patient(views, y, patients, variants, seed=0):
    return held_out(views, y, patients, grouped_folds(y, patients, seed=seed), variants)


def as_in_paper(views, y, variants):
    """Augment first, then ten plain folds, so that copies of an image are on both sides."""
    copies, y = [[view] for own in views for view in own], np.repeat(y, len(views[0]))
    folds = StratifiedKFold(10, shuffle=True, random_state=0).split(y, y)
    return held_out(copies, y, np.arange(len(y)), folds, variants)


def report_default():
    show("default recipe", "SVM, five splits", "range", "first split", "MLP", "random classes")
    both = [ImageTraining(classifier=kind) for kind in ("svm", "mlp")]
    for name in SETS:
        views, y, patients = load(name, "default")
        svm, mlp = np.transpose([by_patient(views, y, patients, both, seed) for seed in range(5)])
        shuffled = (
            np.random.default_rng(seed).permutation(patients.max() + 1)[patients] % 2
            for seed in range(20)
        )
        chance = np.mean([by_patient(views, random, patients, both[:1]) for random in shuffled])
        show(name, svm.mean(), f"{svm.min():.2f} to {svm.max():.2f}", svm[0], mlp.mean(), chance)


def report_paper():
    show("paper recipe", "split", "SVM", "SVM, not balanced", "MLP", "MLP, not balanced")
    variants = [
        ImageTraining(recipe="paper", classifier=kind, balance=balance)
        for kind in ("svm", "mlp")
        for balance in (True, False)
    ]
    for name in SETS:
        views, y, patients = load(name, "paper")
        show(name, "by patient", *by_patient(views, y, patients, variants))
        show(name, "the paper's", *as_in_paper(views, y, variants))


if __name__ == "__main__":
    (report_paper if "--paper" in sys.argv else report_default)()
