"""A graph of arithmetic on parameters and columns, which is laid out as the engine's tape."""

import math
from typing import NamedTuple

import numpy as np

from ..engine import tape

CONSTANT, LEAF = -1, -2


class Node(NamedTuple):
    code: int  # one of the tape's operations, CONSTANT or LEAF
    arguments: tuple[int, ...]
    key: tuple[str, str]  # a leaf's kind and name
    constant: float
    by_trial: bool
    parameters: frozenset[str]


class Graph:
    """Nodes are numbered as they are added. Equal ones are shared, and trivial ones never made."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self._known: dict[object, int] = {}
        self.zero, self.one, self.blank = (
            self.constant(0),
            self.constant(1),
            self.constant(math.nan),
        )

    def _add(self, identity: object, node: Node) -> int:
        if identity not in self._known:
            self._known[identity] = len(self.nodes)
            self.nodes.append(node)
        return self._known[identity]

    def constant(self, value: float) -> int:
        value = float(value) + 0.0  # no negative zero
        return self._add(repr(value), Node(CONSTANT, (), ("", ""), value, False, frozenset()))

    def leaf(self, kind: str, name: str = "", by_trial: bool = True) -> int:
        """A value that the design fills in from the table."""
        return self._add((kind, name), Node(LEAF, (), (kind, name), 0.0, by_trial, frozenset()))

    def parameter(self, name: str, level: int) -> int:
        arguments = (self.leaf("first", name, by_trial=False), level)
        by_trial = self.nodes[level].by_trial
        node = Node(tape.PARAMETER, arguments, ("", name), 0.0, by_trial, frozenset([name]))
        return self._add((tape.PARAMETER, arguments), node)

    def apply(self, code: int, *arguments: int) -> int:
        if (simpler := self._simplify(code, *arguments)) is not None:
            return simpler
        inputs = [self.nodes[argument] for argument in arguments]
        by_trial = any(node.by_trial for node in inputs)
        parameters = frozenset().union(*(node.parameters for node in inputs))
        return self._add(
            (code, arguments), Node(code, arguments, ("", ""), 0.0, by_trial, parameters)
        )

    def both(self, a: int, b: int) -> int:
        return b if a in (self.one, b) else a if b == self.one else self.apply(tape.AND, a, b)

    def root(self, a: int) -> int:
        return a if a == self.zero else self.apply(tape.POWER, a, self.constant(0.5))

    def _simplify(self, code: int, a: int, b: int = -1, c: int = -1) -> int | None:
        zero, one = self.zero, self.one
        if (code == tape.ADD and a == zero) or (code == tape.MULTIPLY and a == one):
            return b
        if code in (tape.ADD, tape.SUBTRACT) and b == zero:
            return a
        if code in (tape.MULTIPLY, tape.DIVIDE) and b == one:
            return a
        if code == tape.MULTIPLY and zero in (a, b):
            return zero
        if code == tape.SELECT and (a == one or b == c):
            return b
        if code == tape.NON_NEGATIVE and a in (zero, one):
            return a
        return None

    def columns(self, roots: list[int]) -> set[str]:
        """The names of the leaves under `roots`."""
        below = {a for root in roots for a in self.nodes[root].arguments}
        names = {self.nodes[root].key[1] for root in roots if self.nodes[root].code == LEAF}
        return names | (self.columns(list(below)) if below else set())

    def data_inputs(self, roots: list[int]) -> set[int]:
        """The nodes at which `roots` take in the table: the largest parts without parameters."""
        found, seen, pending = set(), set(), list(roots)
        while pending:
            node = self.nodes[index := pending.pop()]
            if index not in seen and node.by_trial:
                seen.add(index)
                if node.parameters:
                    pending += node.arguments
                else:
                    found.add(index)
        return found


class Layout:
    """Where a graph's nodes lie in the engine's `values`, and the operations that fill them."""

    def __init__(self, graph: Graph) -> None:
        nodes = graph.nodes
        # Scalars before rows, with the nodes that vary with the parameters side by side.
        ranks = [3 - bool(n.parameters) if n.by_trial else int(bool(n.parameters)) for n in nodes]
        order = sorted(range(len(nodes)), key=ranks.__getitem__)
        self.position: list[int] = np.argsort(order).tolist()
        self.nodes = [
            nodes[i]._replace(arguments=tuple(self.position[a] for a in nodes[i].arguments))
            for i in order
        ]
        self.first_varying, self.n_scalars, self.end_varying = (
            sum(rank < limit for rank in ranks) for limit in (1, 2, 3)
        )
        self.width = len(nodes) - self.n_scalars
        self.scalars = np.array([node.constant for node in self.nodes[: self.n_scalars]])
        self.leaves = {node.key: i for i, node in enumerate(self.nodes) if node.code == LEAF}
        operations = np.array(
            [
                (node.code, i, *node.arguments, 0, 0)[:5]
                for i, node in enumerate(self.nodes)
                if node.code >= 0
            ],
            np.int64,
        ).reshape(-1, 5)
        varying = (self.first_varying <= operations[:, 1]) & (operations[:, 1] < self.end_varying)
        self.of_data, self.of_parameters = operations[~varying], operations[varying]
        self.n_scalar_operations = int((self.of_parameters[:, 1] < self.n_scalars).sum())
