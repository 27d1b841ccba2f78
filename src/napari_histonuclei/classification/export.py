"""Writes fitted scikit-learn estimators as ONNX graphs from `features` to a score for each class."""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectorMixin
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

ACTIVATIONS = {"relu": "Relu", "logistic": "Sigmoid", "tanh": "Tanh"}
OPSETS = [helper.make_opsetid("", 18), helper.make_opsetid("ai.onnx.ml", 3)]


class Graph:
    """Collects nodes. An argument is a tensor's name, or an array to store as a constant."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def add(self, operation: str, *arguments: Any, **attributes: Any) -> str:
        inputs = [x if isinstance(x, str) else self._constant(np.asarray(x)) for x in arguments]
        output = f"{self._prefix}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operation, inputs, [output], **attributes))
        return output

    def affine(self, x: str, weights: np.ndarray, bias: np.ndarray) -> str:
        return self.add("Gemm", x, weights, bias)

    def _constant(self, values: np.ndarray) -> str:
        name = f"{self._prefix}constant{len(self.constants)}"
        dtype = np.int64 if values.dtype.kind in "iu" else np.float32
        self.constants.append(numpy_helper.from_array(values.astype(dtype), name))
        return name

    def serialise(self, output: str) -> bytes:
        ends = [
            [helper.make_tensor_value_info(n, TensorProto.FLOAT, [None, None])]
            for n in ("features", output)
        ]
        graph = helper.make_graph(self.nodes, "classifier", ends[0], ends[1], self.constants)
        return helper.make_model(graph, opset_imports=OPSETS, ir_version=9).SerializeToString()


def export_learner(estimators: list[Any], training_features: np.ndarray) -> bytes:
    graph, first = Graph("learner"), estimators[0]
    if isinstance(first, SVC):
        scores = _svms(graph, estimators, training_features)
    elif isinstance(first, LogisticRegression):
        scores = graph.affine("features", *_for_each_class(first.coef_.T, first.intercept_))
    elif isinstance(first, MLPClassifier):
        hidden = "features"
        for weights, bias in zip(first.coefs_[:-1], first.intercepts_, strict=False):
            hidden = graph.add(ACTIVATIONS[first.activation], graph.affine(hidden, weights, bias))
        scores = graph.affine(hidden, *_for_each_class(first.coefs_[-1], first.intercepts_[-1]))
    else:
        scores = _trees(graph, [tree.tree_ for tree in getattr(first, "estimators_", [first])])
    return graph.serialise(scores)


def export_pipeline(pipeline: Pipeline) -> bytes:
    """Put a pipeline's scaling, selection and PCA in front of its Learner's graph."""
    graph, x = Graph("step"), "features"
    for _, step in pipeline.steps[:-1]:
        if isinstance(step, StandardScaler):
            x = graph.add("Div", graph.add("Sub", x, step.mean_), step.scale_)
        elif isinstance(step, SelectorMixin):
            x = graph.add("Gather", x, step.get_support(indices=True), axis=1)
        elif isinstance(step, PCA):
            x = graph.affine(x, step.components_.T, -step.mean_ @ step.components_.T)
        else:
            raise TypeError(f"{step} has no ONNX form")
    learner = onnx.load_from_string(pipeline[-1].graph_).graph
    for node in learner.node:
        node.input[:] = [x if name == "features" else name for name in node.input]
    graph.nodes += learner.node
    graph.constants += learner.initializer
    return graph.serialise(learner.output[0].name)


def _for_each_class(weights: np.ndarray, bias: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With two classes scikit-learn gives one score, for the second. Share it between them."""
    halves = np.array([-0.5, 0.5]) if len(bias) == 1 else 1
    return weights * halves, bias * halves


def _svms(graph: Graph, machines: list[SVC], features: np.ndarray) -> str:
    duals = np.zeros((len(features), len(machines)))
    for column, machine in enumerate(machines):
        duals[machine.support_, column] = machine.dual_coef_[0]
    duals, bias = _for_each_class(duals, np.array([machine.intercept_[0] for machine in machines]))
    vectors, duals = features[duals.any(1)].astype(float), duals[duals.any(1)]
    if machines[0].kernel == "linear":
        return graph.affine("features", vectors.T @ duals, bias)
    gamma = machines[0].gamma
    if gamma == "scale":
        gamma = 1 / (features.shape[1] * (float(features.var()) or 1))
    cross = graph.affine("features", 2 * gamma * vectors.T, -gamma * (vectors**2).sum(1))
    own = graph.add("Mul", graph.add("ReduceSumSquare", "features", [1]), float(gamma))
    return graph.affine(graph.add("Exp", graph.add("Sub", cross, own)), duals, bias)


def _trees(graph: Graph, trees: list[Any]) -> str:
    def joined(attribute: str) -> np.ndarray:
        return np.concatenate([getattr(tree, attribute) for tree in trees])

    tree_ids = np.repeat(np.arange(len(trees)), [tree.node_count for tree in trees])
    node_ids = np.concatenate([np.arange(tree.node_count) for tree in trees])
    is_leaf, shares = joined("children_left") < 0, joined("value")[:, 0]
    leaves, classes = np.nonzero(shares * is_leaf[:, None])
    # Rounding a threshold up to 32 bits would send a value equal to it down the other branch.
    thresholds = joined("threshold").astype(np.float32)
    thresholds = np.where(
        thresholds > joined("threshold"), np.nextafter(thresholds, -np.inf), thresholds
    )
    votes = graph.add(
        "TreeEnsembleRegressor",
        "features",
        domain="ai.onnx.ml",
        n_targets=shares.shape[1],
        nodes_treeids=tree_ids.tolist(),
        nodes_nodeids=node_ids.tolist(),
        nodes_modes=np.where(is_leaf, "LEAF", "BRANCH_LEQ").tolist(),
        nodes_featureids=joined("feature").clip(0).tolist(),
        nodes_values=thresholds.tolist(),
        nodes_truenodeids=joined("children_left").clip(0).tolist(),
        nodes_falsenodeids=joined("children_right").clip(0).tolist(),
        target_treeids=tree_ids[leaves].tolist(),
        target_nodeids=node_ids[leaves].tolist(),
        target_ids=classes.tolist(),
        target_weights=(shares[leaves, classes] / len(trees)).tolist(),
    )
    return graph.add("Log", graph.add("Add", votes, 0.01))
