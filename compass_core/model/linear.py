"""An expression as a linear form: a node for each state's coefficient, and one for the rest."""

from collections.abc import Collection, Iterable
from functools import reduce
from typing import NamedTuple

from ..engine import tape
from ..errors import ModelError
from ..io.columns import as_number, label_code
from .expressions import Tree, chain, number, parse
from .graph import Graph
from .spec import ModelSpec

Form = dict[str | None, int]

_COMPARISONS = {"<": tape.LESS, "<=": tape.LESS_EQUAL, ">": tape.LESS, ">=": tape.LESS_EQUAL}
_LOGICAL = {"and": tape.AND, "or": tape.OR}
_SMOOTH = {"log": tape.LOG, "exp": tape.EXP, "**": tape.POWER}
_SHIFTS = {"lag": (tape.LAG, "has_previous"), "lead": (tape.LEAD, "has_next")}


class Need(NamedTuple):
    """Nodes of the table that must hold numbers wherever `condition` holds."""

    place: str
    kind: str  # "step" to the next trial, "observed" (`condition` is not NaN), or "initial"
    condition: int
    nodes: list[int]
    by_columns: list[str]


def state_terms(form: Form) -> list[tuple[str, int]]:
    return [(state, node) for state, node in form.items() if state is not None and node != 0]


class Translator:
    """Turns a model's expressions into nodes of one graph."""

    def __init__(self, spec: ModelSpec, drawn: Collection[str] = ()) -> None:
        self.spec, self.drawn, self.graph = spec, drawn, Graph()
        self.real = self.graph.leaf("real")
        self.columns: dict[str, str] = {}  # each with the place that first names it
        self.led: set[str] = set()
        self.needs: list[Need] = []
        self._place = ""
        self._at_rest: Collection[str] = ()

    def form(self, text: str | Tree, place: str, at_rest: Collection[str] = ()) -> Form:
        """The columns `at_rest` are 0, and so is any function of them."""
        self._place, self._at_rest = place, at_rest
        try:
            form = self._form(parse(text) if isinstance(text, str) else text)
        except ModelError as fault:
            raise ModelError(f"{place}: {fault}") from None
        return {None: self.graph.zero} | {k: n for k, n in form.items() if n != self.graph.zero}

    def known_terms(self, text: str, place: str, on_real: bool = False) -> Form:
        """An expression without the terms that read a skipped trial, whose columns are unknown.

        With `on_real`, the form is read on real trials only.
        """
        graph, parts = self.graph, dict[int, list[Tree]]()
        for term in parse(text).terms():
            known = self.known(term)
            parts.setdefault(graph.one if on_real and known == self.real else known, []).append(
                term
            )
        if list(parts) == [graph.one]:
            return self.form(text, place)
        total: Form = {None: graph.zero}
        for known, terms in parts.items():
            for key, node in self.form(chain("+", tuple(terms)), place).items():
                node = graph.apply(tape.SELECT, known, node, graph.zero)
                total[key] = graph.apply(tape.ADD, total.get(key, graph.zero), node)
        return total

    def known(self, tree: Tree) -> int:
        """The node that is 0 where a tree needs a column of a skipped trial."""
        graph, kind = self.graph, tree.kind
        if kind == "name":
            return self.real if self.is_column(tree.value) else graph.one
        needed = {"blank": (), "fill": tree.arguments[1:]}.get(kind, tree.arguments)
        known = reduce(graph.both, sorted({self.known(part) for part in needed}), graph.one)
        if kind in _SHIFTS and known != graph.one:  # beyond a series' end lies a known 0
            code, side = _SHIFTS[kind]
            unknown = graph.apply(
                code, graph.apply(tape.EQUAL, known, graph.zero), graph.leaf(side)
            )
            return graph.apply(tape.EQUAL, unknown, graph.zero)
        return known

    def node(self, text: str, place: str, at_rest: Collection[str] = ()) -> int:
        form = self.form(text, place, at_rest)
        if len(form) > 1:
            raise ModelError(f"{place}: cannot depend on the state {list(form)[1]!r}.")
        return form[None]

    def variance(self, text: str, place: str, at_rest: Collection[str] = ()) -> int:
        if (as_number(text) or 0) < 0:
            raise ModelError(f"{place}: cannot be negative.")
        return self.graph.apply(tape.NON_NEGATIVE, self.node(text, place, at_rest))

    def need(
        self,
        place: str,
        kind: str,
        condition: int,
        roots: list[int],
        states: Iterable[str | None] = (),
    ) -> None:
        graph, spec = self.graph, self.spec
        by = {spec.parameters[p].by for root in roots for p in graph.nodes[root].parameters}
        by |= {spec.states[name].by for name in states if name}
        nodes = sorted(graph.data_inputs(roots))
        self.needs.append(Need(place, kind, condition, nodes, sorted(filter(None, by))))

    def data(self, text: str, place: str) -> int:
        """An expression that no fitted parameter may move, since the likelihood would jump."""
        node = self.node(text, place)
        if self.graph.nodes[node].parameters:
            raise ModelError(f"{place}: may hold columns and numbers, but no parameter.")
        return node

    def column(self, name: str, place: str, kind: str = "number") -> int:
        self.columns.setdefault(name, place)
        if name not in self.drawn:
            return self.graph.leaf(kind, name)
        values = self.graph.leaf("number", name)
        return self.graph.apply(tape.FILL, values, self.graph.zero) if kind == "level" else values

    def _form(self, tree: Tree) -> Form:
        graph, kind = self.graph, tree.kind
        if kind == "name" and tree.value in self.spec.states:
            return {tree.value: graph.one}
        if kind not in ("+", "-", "*", "/"):
            return {None: self._term(tree)}
        left, right = self._form(tree.arguments[0]), self._form(tree.arguments[1])
        if kind in "+-":
            code = tape.ADD if kind == "+" else tape.SUBTRACT
            return {
                key: graph.apply(code, left.get(key, graph.zero), right.get(key, graph.zero))
                for key in left | right
            }
        if kind == "*" and list(left) == [None]:
            left, right = right, left
        factor = self._without_states(
            right, "multiplies two states" if kind == "*" else "divides by a state"
        )
        if kind == "/" and self._has_column(tree.arguments[1], only=True):
            kind, factor = (
                "*",
                self._on_real(
                    graph.apply(tape.DIVIDE, graph.one, factor), Tree("/", tree.arguments[1:])
                ),
            )
        code = tape.MULTIPLY if kind == "*" else tape.DIVIDE
        return {key: graph.apply(code, node, factor) for key, node in left.items()}

    def _without_states(self, form: Form, fault: str) -> int:
        if states := [key for key in form if key is not None]:
            raise ModelError(f"not linear in the states: it {fault} ({states[0]!r}).")
        return form[None]

    def _argument(self, tree: Tree, function: str, as_label: bool = False) -> int:
        if as_label and self._is_label(tree):
            return self._term(tree, as_label)
        return self._without_states(self._form(tree), f"applies {function} to a state")

    def is_column(self, name: str) -> bool:
        return name not in self.spec.states and name not in self.spec.parameters

    def _has_column(self, tree: Tree, only: bool = False) -> bool:
        kinds = [self.is_column(name) for name in tree.names()]
        return any(kinds) and (all(kinds) or not only)

    def _is_label(self, tree: Tree) -> bool:
        """Whether the tree may stand for text: a string, or a column as it is or shifted."""
        if tree.kind in ("lag", "lead", "fill"):
            return all(self._is_label(argument) for argument in tree.arguments)
        return tree.kind == "text" or (tree.kind == "name" and self.is_column(tree.value))

    def _on_real(self, node: int, tree: Tree) -> int:
        """A function of columns is 0 on an inserted trial, as the columns themselves are."""
        if not self._has_column(tree, only=True):
            return node
        if any(name in self._at_rest for name in tree.names()):
            return self.graph.zero
        if tree.kind not in _SMOOTH and tree.kind != "/" and not any(tree.names(("lag", "lead"))):
            return node  # it speaks of a neighbouring trial, as in lead(stimulation) == "on"
        return self.graph.apply(tape.SELECT, self.real, node, self.graph.zero)

    def _term(self, tree: Tree, as_label: bool = False) -> int:
        graph, kind, arguments = self.graph, tree.kind, tree.arguments
        if kind == "number":
            return graph.constant(tree.value)
        if kind == "text":
            if not as_label:
                raise ModelError(
                    f"the text {tree.value!r} can only be compared with a column, by == or !=."
                )
            return graph.constant(label_code(tree.value))
        if kind == "name":
            return self._name(tree.value, as_label)
        if kind in ("lag", "lead"):
            return self._shifted(tree, as_label)
        if kind == "fill":
            other = self._argument(arguments[1], kind, as_label)
            return graph.apply(
                tape.FILL, self._blank_if_unknown(arguments[0], kind, as_label), other
            )
        if kind == "blank":
            value = self._blank_if_unknown(arguments[0], kind, self._is_label(arguments[0]))
            return graph.apply(tape.BLANK, value)
        if kind == "sqrt":
            return self._term(Tree("**", (arguments[0], number(0.5))))
        if kind == "logistic":
            odds = graph.apply(tape.EXP, self._argument(Tree("-", (number(0), *arguments)), kind))
            share = graph.apply(tape.DIVIDE, graph.one, graph.apply(tape.ADD, graph.one, odds))
            return self._on_real(share, tree)
        if kind in _SMOOTH:
            nodes = [self._argument(argument, kind) for argument in arguments]
            return self._on_real(graph.apply(_SMOOTH[kind], *nodes), tree)
        return self._on_real(self._test(tree), tree)

    def _blank_if_unknown(self, tree: Tree, function: str, as_label: bool) -> int:
        node = self._argument(tree, function, as_label)
        return self.graph.apply(tape.SELECT, self.known(tree), node, self.graph.blank)

    def _test(self, tree: Tree) -> int:
        graph, kind = self.graph, tree.kind
        as_label = kind in ("==", "!=") and all(map(self._is_label, tree.arguments))
        nodes = [self._argument(argument, kind, as_label) for argument in tree.arguments]
        for name in sorted(frozenset().union(*(graph.nodes[node].parameters for node in nodes))):
            if not isinstance(self.spec.parameters[name].value, float | str):
                raise ModelError(
                    f"the parameter {name!r} is in a comparison, so it needs a fixed `value`."
                )
        if kind in _COMPARISONS:
            return graph.apply(_COMPARISONS[kind], *(nodes if "<" in kind else reversed(nodes)))
        result = graph.apply(_LOGICAL.get(kind, tape.EQUAL), *nodes)
        return graph.apply(tape.SUBTRACT, graph.one, result) if kind == "!=" else result

    def _name(self, name: str, as_label: bool) -> int:
        if name in self.spec.parameters:
            by = self.spec.parameters[name].by
            level = self.column(by, f"parameters.{name}.by", "level") if by else self.graph.zero
            return self.graph.parameter(name, level)
        node = self.column(name, self._place, "label" if as_label else "number")
        return self.graph.zero if name in self._at_rest else node

    def _shifted(self, tree: Tree, as_label: bool) -> int:
        names = list(tree.names())
        if not self._has_column(tree, only=True):
            raise ModelError(
                f"{tree.kind} takes columns only. For an earlier state, add a state that copies it."
            )
        if tree.kind == "lead":
            self.led.update(names)
            for name in names:
                if name in self.spec.observations:
                    raise ModelError(f"lead({name}) would let an observation predict itself.")
        code, side = _SHIFTS[tree.kind]
        node = self._argument(tree.arguments[0], tree.kind, as_label)
        if node == self.graph.zero:
            return node
        return self.graph.apply(code, node, self.graph.leaf(side))
