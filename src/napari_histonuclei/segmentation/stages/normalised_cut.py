"""The recursive normalised cut (Shi and Malik 2000), on many small graphs at once."""

from dataclasses import dataclass

import numpy as np

ITERATIONS = 48


@dataclass(frozen=True, eq=False)
class Graph:
    """Undirected edges from `first` to `second`, and what lies at each node."""

    first: np.ndarray
    second: np.ndarray
    weights: np.ndarray
    positions: np.ndarray
    seeds: np.ndarray  # how many
    pinned: np.ndarray  # how many of those the user placed

    def subgraph(self, nodes: np.ndarray, edges: np.ndarray) -> Graph:
        """Keep the masked nodes, and those of the masked edges that start at one."""
        edges, index = np.flatnonzero(edges & nodes[self.first]), np.cumsum(nodes) - 1
        nodes = np.flatnonzero(nodes)
        ends = index[self.first[edges]], index[self.second[edges]]
        at_nodes = self.positions.take(nodes, 0), self.seeds[nodes], self.pinned[nodes]
        return Graph(*ends, self.weights[edges], *at_nodes)

    def degrees(self) -> np.ndarray:
        ends = np.r_[self.first, self.second]
        return np.bincount(ends, np.tile(self.weights, 2), len(self.seeds)) + 1e-9


def cut_recursively(graph: Graph, costliest: float) -> np.ndarray:
    """Return a part number for each node.

    A connected part is cut in two while it has several seeds and the cut between them costs less
    than `costliest` (Eq. 2). A pinned seed is cut from the others at any cost.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    result = np.zeros(len(graph.seeds), np.intp)
    nodes, numbered = np.arange(len(result)), 0
    while len(nodes):
        links = coo_array((graph.weights, (graph.first, graph.second)), (len(nodes),) * 2)
        count, parts = connected_components(links, directed=False)
        result[nodes] = parts + numbered
        numbered += count
        shared = (np.bincount(parts, graph.seeds > 0) > 1)[parts]
        if not shared.any():
            break
        graph, nodes = graph.subgraph(shared, np.ones(len(graph.first), bool)), nodes[shared]
        parts = np.cumsum(np.bincount(parts[shared]) > 0)[parts[shared]] - 1
        side, cost = _cheapest_cuts(graph, parts, _fiedler_vectors(graph, parts))
        is_cut = ((cost < costliest) | (np.bincount(parts, graph.pinned) > 0))[parts]
        graph, nodes = (
            graph.subgraph(is_cut, side[graph.first] == side[graph.second]),
            nodes[is_cut],
        )
    return result


def _fiedler_vectors(graph: Graph, parts: np.ndarray) -> np.ndarray:
    """Each part's second generalised eigenvector, by Chebyshev-accelerated power iteration.

    It starts from the part's long axis. A vast part does not converge, but the result is smooth
    along strong links, and the sweep that follows judges each cut by its true cost.
    """
    from scipy.sparse import csr_array

    degrees = graph.degrees()
    rows, columns = np.r_[graph.first, graph.second], np.r_[graph.second, graph.first]
    walk = csr_array(
        (np.tile(graph.weights, 2) / degrees[rows], (rows, columns)), (len(parts),) * 2
    )
    shares = degrees / np.bincount(parts, degrees)[parts]

    def centred(values: np.ndarray) -> np.ndarray:
        return values - np.bincount(parts, values * shares)[parts]

    y, x = (centred(coordinate) for coordinate in graph.positions.T)
    angle = np.arctan2(np.bincount(parts, 2 * x * y), np.bincount(parts, x * x - y * y))[parts] / 2
    previous = current = x * np.cos(angle) + y * np.sin(angle)
    for _ in range(ITERATIONS):  # damps the eigenvalues from -1 to 0.96
        previous, current = current, (walk @ current + 0.02 * current) * (2 / 0.98) - previous
    return centred(current)


def _cheapest_cuts(
    graph: Graph, parts: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Try every threshold of the values that has seeds on both sides.

    Returns each node's side of its part's cheapest cut, and each part's cost.
    """
    order = np.lexsort((values, parts))
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order))
    part = parts[order]
    starts = np.searchsorted(part, np.arange(part[-1] + 1))

    def on_both_sides(amounts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        running = np.cumsum(amounts[order])
        before = running - (running - amounts[order])[starts][part]
        return before, np.bincount(parts, amounts)[part] - before

    ends = rank[graph.first], rank[graph.second]
    low, high = np.minimum(*ends), np.maximum(*ends)
    cut = np.cumsum(
        np.bincount(low, graph.weights, len(part)) - np.bincount(high, graph.weights, len(part))
    )
    cost = sum(cut / np.maximum(volume, 1e-9) for volume in on_both_sides(graph.degrees()))
    cost = np.where(np.minimum(*on_both_sides(graph.seeds)) > 0, cost, np.inf)
    cheapest = np.flatnonzero(cost == np.minimum.reduceat(cost, starts)[part])
    best = cheapest[np.searchsorted(cheapest, starts)]
    return rank > best[parts], cost[best]
