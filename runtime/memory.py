"""Gives each stored node its rows in a tile's memory. A row holds one number of every chain in the tile.

The variables of the step come first, and last from call to call. The rest is scratch space. A value takes
the place of one that is no longer needed wherever it can, so that a step stays in the fastest cache.
"""

from collections import defaultdict
from typing import NamedTuple

from samplerbench.runtime.fusion import Body, Pass, Standalone, access_of
from samplerbench.runtime.jit import processor
from samplerbench.runtime.noise import STREAM_ROWS
from samplerbench.tracing.graph import Node


class Copy(NamedTuple):
    destination: int
    source: int
    rows: int


def _continued(node: Node) -> Node | None:
    """The node whose numbers this one begins with."""
    return (
        node.args[0]
        if node.op == "update"
        else node.args[0].args[1 + node.detail]
        if node.op == "result"
        else None
    )


class TileMemory:
    def __init__(self, body: Body, streams: list[str], lanes: int) -> None:
        self._lanes, self.rows = lanes, 0
        self._free: dict[int, list[int]] = defaultdict(list)
        self.row_of = {variable: self._take(variable.size) for variable in body.loop.variables}
        self.stream_row = {kind: self._take(STREAM_ROWS) for kind in streams}
        self.state_rows = self.rows
        self.copies: dict[Pass | Standalone | Body, list[Copy]] = defaultdict(
            list
        )  # before a part; after a body
        self._plan(body)

    def _size(self, node: Node) -> int:
        """What all chains share is packed into as few rows as hold it."""
        rows = node.size if node.varies else -(-node.size // self._lanes)
        # Even sizes keep each pair of rows within one line of the cache.
        return rows + rows % 2 if processor().holds_pairs(self._lanes) else rows

    def _take(self, rows: int) -> int:
        if self._free[rows]:
            return self._free[rows].pop()
        self.rows += rows
        return self.rows - rows

    def _plan(self, body: Body) -> None:
        loop, row_of = body.loop, self.row_of
        last_read = {source: k for k, part in enumerate(body.parts) for source, _ in part.reads}
        last_read |= dict.fromkeys((*loop.results, loop.counter), len(body.parts))
        # A result, and what it continues, belong in the place of its variable.
        home = dict(zip(loop.results, loop.variables, strict=True))
        for result, variable in list(home.items()):
            while (earlier := _continued(result)) is not None and earlier not in home:
                home[result := earlier] = variable
        occupant = {variable: variable for variable in loop.variables}
        owned = {loop.counter}  # those whose scratch space this body must give back
        row_of[loop.counter] = self._take(self._size(loop.counter))

        def place(node: Node, continued: Node | None, access: object, k: int) -> None:
            part = body.parts[k]

            def can_overwrite(old: Node) -> bool:
                if (last := last_read.get(old, -1)) != k:
                    return last < k
                in_step = all(how == access for source, how in part.reads if source is old)
                return in_step and continued in (None, old) and old.varies == node.varies

            candidates = (
                source for source, _ in part.reads if source in owned and source.shape == node.shape
            )
            if node in home and can_overwrite(occupant[home[node]]):
                row_of[node], occupant[home[node]] = row_of[home[node]], node
            else:
                old = next(filter(can_overwrite, candidates), None)
                row_of[node] = self._take(self._size(node)) if old is None else row_of[old]
                owned.difference_update([old])
                owned.add(node)
            if continued is not None and row_of[continued] != row_of[node]:
                self.copies[part].append(Copy(row_of[node], row_of[continued], node.size))

        for k, part in enumerate(body.parts):
            if isinstance(part, Pass) or part.body is None:
                for node in part.stored if isinstance(part, Pass) else [part.node]:
                    place(node, _continued(node), access_of(node), k)
            else:
                inner = part.body.loop
                for j, (first, variable) in enumerate(zip(part.node.args[1:], inner.variables, strict=True)):
                    holder = first if inner.results[j] is variable else part.results.get(j, variable)
                    if holder is not first:
                        place(holder, first, (part.node, j), k)
                    row_of[variable] = row_of[holder]
                self._plan(part.body)
            self._release(owned, [node for node in owned if last_read.get(node, -1) <= k])
        for variable, result in zip(loop.variables, loop.results, strict=True):
            if row_of[result] != row_of[variable]:
                self.copies[body].append(Copy(row_of[variable], row_of[result], variable.size))
        self._release(owned, list(owned))

    def _release(self, owned: set[Node], nodes: list[Node]) -> None:
        for node in sorted(nodes, key=lambda node: node.number):
            owned.remove(node)
            self._free[self._size(node)].append(self.row_of[node])
