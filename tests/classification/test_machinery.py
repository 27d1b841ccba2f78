import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from sklearn import metrics
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from napari_histonuclei.classification.evaluation import HeldOut, feature_weights
from napari_histonuclei.classification.export import export_pipeline
from napari_histonuclei.classification.images.selection import NeighbourhoodSelector, objective
from napari_histonuclei.classification.learner import Learner
from napari_histonuclei.classification.pixels.genetic import GeneticSelector
from napari_histonuclei.classification.predictor import Predictor, softmax
from napari_histonuclei.classification.splits import group_images, grouped_folds, split_points
from napari_histonuclei.classification.tuning import average_options, tune

KINDS = [
    ("svm", {"kernel": "rbf"}),
    ("svm", {"kernel": "linear"}),
    ("mlp", {"hidden_layer_sizes": (6, 5), "activation": "logistic", "solver": "lbfgs"}),
    ("mlp", {"max_iter": 30}),
    ("linear", {}),
    ("tree", {"max_depth": 4}),
    ("forest", {"n_estimators": 9}),
    ("extra-trees", {"n_estimators": 9}),
]


def planted(count=200, features=12):
    """Only features 3 and 7 tell the class, and only together."""
    X = np.random.default_rng(0).normal(size=(count, features))
    return X, (X[:, 3] * X[:, 7] > 0).astype(int)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(("kind", "options"), KINDS)
def test_the_stored_graph_answers_as_scikit_learn_does(kind, options, classes):
    X, y = make_classification(200, 8, n_informative=5, n_classes=classes, random_state=0)
    steps = StandardScaler(), NeighbourhoodSelector(6), PCA(5), Learner(kind, options)
    pipeline = make_pipeline(*steps).fit(X[:100], y[:100])
    scores, reduced = (
        Predictor(export_pipeline(pipeline)).scores(X[100:]),
        pipeline[:-1].transform(X[100:]),
    )
    fitted = pipeline[-1].estimators_
    if kind == "svm":
        theirs = np.column_stack([machine.decision_function(reduced) for machine in fitted])
        assert (scores if classes > 2 else np.diff(scores)) == pytest.approx(theirs, abs=1e-3)
    else:
        ours = softmax(scores) if kind in ("mlp", "linear") else np.exp(scores) - 0.01
        assert ours == pytest.approx(fitted[0].predict_proba(reduced), abs=1e-3)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator", [Learner(), NeighbourhoodSelector(2), GeneticSelector(4, 1)], ids=type
)
def test_estimators_follow_scikit_learns_conventions(estimator):
    failed = [
        r["check_name"] for r in check_estimator(estimator, on_fail=None) if r["status"] == "failed"
    ]
    assert not failed


@given(st.integers(0, 1000))
def test_the_selections_gradient_matches_finite_differences(seed):
    rng = np.random.default_rng(seed)
    X, y, weights = rng.normal(size=(12, 4)), rng.integers(2, size=12), rng.normal(size=4)
    given_ = np.abs(X[:, None] - X), y[:, None] == y, ~np.eye(12, dtype=bool), 0.05
    numeric = approx_fprime(weights, lambda w: objective(w, *given_)[0])
    assert objective(weights, *given_)[1] == pytest.approx(numeric, abs=1e-5)


def test_the_selection_finds_planted_features_among_noise():
    assert NeighbourhoodSelector(2).fit(*planted()).get_support(True).tolist() == [3, 7]


def test_the_genetic_search_finds_them_too_and_repeats_itself():
    first, second = (GeneticSelector(16, 8).fit(*planted(1200)) for _ in range(2))
    assert {3, 7} <= set(first.get_support(True))
    assert first.history_[-1][0] > first.history_[0][1] + 0.1
    assert first.history_ == second.history_


def test_tuning_finds_the_kernel_that_the_data_need():
    X, y = planted(240, 8)
    X = X[:, [3, 7]]
    tuned = tune(Learner("svm", {"kernel": "linear"}), X[:160], y[:160], np.arange(160), trials=15)
    assert tuned.options["kernel"] == "rbf"
    assert tuned.fit(X[:160], y[:160]).score(X[160:], y[160:]) > 0.85


def test_an_mlp_that_is_fitted_to_convergence_stays_so_when_tuned():
    X = np.random.default_rng(0).normal(size=(240, 2))
    y = X[:, 0] * X[:, 1] > 0
    stiff = Learner("mlp", {"solver": "lbfgs", "alpha": 0.5, "alpha_per_row": 5, "max_iter": 40})
    tuned = tune(stiff, X[:160], y[:160], np.arange(160), trials=8, subsets=1)
    before, after = (m.fit(X[:160], y[:160]).score(X[160:], y[160:]) for m in (stiff, tuned))
    assert tuned.options["solver"] == "lbfgs"
    assert before < 0.7 < 0.85 < after


def test_winners_are_averaged_within_the_voted_category():
    winners = [
        {"kernel": "rbf", "C": 1.0},
        {"kernel": "rbf", "C": 100.0},
        {"kernel": "linear", "C": 1e-3},
    ]
    assert average_options(winners) == {"kernel": "rbf", "C": pytest.approx(10)}


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 7)), min_size=2, max_size=40))
def test_no_group_is_ever_on_both_sides(samples):
    y, groups = np.array(samples).T
    folds = grouped_folds(y, groups)
    for train, test in folds:
        assert not set(groups[train]) & set(groups[test])
        assert set(y[train]) == set(y)
    assert not folds or sorted(np.concatenate([test for _, test in folds])) == list(range(len(y)))


def test_images_are_grouped_by_a_patient_in_their_paths():
    names = ["patient-07/a", "x/Patient_7_b", "patient-8/a", "patients/1", "outpatient-7/a"]
    patients = group_images(list("abcde"), names)[1]
    assert patients[0] == patients[1]
    assert len(set(patients)) == 4


def test_the_images_of_one_patient_are_still_kept_whole():
    y, images = np.arange(60) % 2, np.arange(60) // 20
    split = split_points(y, 0 * images, images, np.zeros((60, 2)), 1)
    assert split.description.startswith("3 folds by image, since a class lies in one patient")
    assert all(not set(images[train]) & set(images[test]) for train, test in split.folds)


def test_one_image_is_split_by_blocks_with_a_gap():
    rng = np.random.default_rng(0)
    points, zeros = rng.uniform(0, 1000, (600, 2)), np.zeros(600, int)
    split = split_points(rng.integers(2, size=600), zeros, zeros, points, 40)
    assert "spatial blocks" in split.description
    assert min(cdist(points[train], points[test]).min() for train, test in split.folds) >= 40


def test_figures_agree_with_scikit_learn_and_overconfidence_is_tempered():
    rng = np.random.default_rng(0)
    honest = rng.normal(size=(6000, 3)) * 2
    truth = (softmax(honest).cumsum(1) < rng.random((6000, 1))).sum(1)
    held_out = HeldOut(np.arange(6000), truth, np.arange(6000) // 100, 5 * honest)
    figures = held_out.figures(list("abc"), "")
    assert held_out.temperature() == pytest.approx(5, rel=0.1)
    assert figures["balanced_accuracy"] == pytest.approx(
        metrics.balanced_accuracy_score(truth, honest.argmax(1))
    )
    assert figures["macro_f1"] == pytest.approx(
        metrics.f1_score(truth, honest.argmax(1), average="macro")
    )
    assert figures["auc"] == pytest.approx(
        metrics.roc_auc_score(truth, softmax(honest), multi_class="ovr"), abs=0.005
    )
    low, high = figures["balanced_accuracy_interval"]
    assert low < figures["balanced_accuracy"] < high < low + 0.05


def test_feature_weights_find_what_a_model_uses():
    weights = feature_weights(lambda X: X[:, 1:2], planted()[0][:, :3], ["a", "b", "a"])
    assert weights == {"b": 1, "a": 0}


@pytest.mark.filterwarnings("error::FutureWarning")
@pytest.mark.parametrize("strength", [0.01, 3])
def test_a_linear_learner_weighs_its_errors_by_c(strength):
    """At the optimum, the weights equal C times the gradient of the log-likelihood."""
    X = np.random.default_rng(0).normal(size=(60, 2))
    y = X[:, 0] + np.random.default_rng(1).normal(size=60) > 0
    (fitted,) = Learner("linear", {"C": strength, "tol": 1e-9}, 0).fit(X, y).estimators_
    errors = y - fitted.predict_proba(X)[:, 1]
    assert fitted.coef_[0] == pytest.approx(strength * errors @ X, abs=1e-4)
