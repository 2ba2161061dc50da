"""The batches that a search hands out, and the job that runs them. A result depends on its batch alone."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Protocol, Self

import numpy as np
from numpy.typing import NDArray

from orderwood.jit.options import read_only
from orderwood.ordinal.search import kernels
from orderwood.ordinal.search.bits import ClassBits, class_bits
from orderwood.ordinal.search.kernels import ANSWER, DEPTH, KEY, SAVED, SPENT, WRITTEN, Heap, Stack
from orderwood.ordinal.table import PredictionTable

_TICKS_PER_CALL = 2**24  # Python hears Ctrl-C only between two calls of a kernel
_TICKS_PER_MEMO_ROW = 128
_MOST_MEMO_ROWS = 2**21
_TALLIES_PER_MEMO_ROW = 8


@dataclass(frozen=True, eq=False)
class Rows:
    """Cascades of one length, with each one's lowest sensitivity. Members are numbered as in `ClassBits`."""

    members: NDArray[np.uint16]
    hits: NDArray[np.int32]
    value: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.value)

    def __getitem__(self, which: NDArray[np.intp]) -> "Rows":
        return Rows(self.members[which], self.hits[which], self.value[which])

    @staticmethod
    def best(parts: Sequence["Rows"], keep: int) -> "Rows":
        """The best `keep` different cascades of `parts`, best first, ties in class order."""
        columns = zip(*((part.members, part.hits, part.value) for part in parts), strict=True)
        rows = Rows(*(np.concatenate(column) for column in columns))
        # Positive floats sort as their bits do, so big-endian bytes give the whole order, and sorted runs merge fast.
        worse = (~rows.value.view(np.uint64)).astype(">u8")[:, None]
        keys = np.hstack([worse.view(np.uint8), rows.members.astype(">u2").view(np.uint8)])
        return rows[np.unique(keys.view(f"S{keys.shape[1]}").ravel(), return_index=True)[1][:keep]]


@dataclass(frozen=True)
class Branch:
    """A run of the tree of prefixes, in class order: all that begins with ``path[:d]`` and a class in ``todo[d]``.

    `todo` holds sets as the bits of integers. `share` is a guess at the branch's part of the whole tree.
    """

    path: tuple[int, ...]
    todo: tuple[int, ...]
    share: float = 1.0

    @classmethod
    def of(cls, path: Sequence[int], todo: Sequence[int], share: float) -> list[Self]:
        """The branch with no empty frames at its end; none if all are empty."""
        depth = max((depth for depth, children in enumerate(todo) if children), default=None)
        return [] if depth is None else [cls(tuple(path[:depth]), tuple(todo[: depth + 1]), share)]

    @property
    def first(self) -> tuple[int, ...]:
        """The first prefix in the branch."""
        return (*self.path, (self.todo[-1] & -self.todo[-1]).bit_length() - 1)

    def split(self, parts: int) -> list["Branch"]:
        """About `parts` branches in class order, cut where the subtrees are largest: nearest the root."""
        depth = next(depth for depth, children in enumerate(self.todo) if children)
        children = [1 << child for child in range(self.todo[depth].bit_length()) if self.todo[depth] >> child & 1]
        begun = depth < len(self.path)
        share = self.share / (len(children) + begun)
        branches = []
        if begun:
            deeper = Branch(self.path, (0,) * (depth + 1) + self.todo[depth + 1 :], share)
            spare = parts - len(children)
            branches = deeper.split(spare) if spare > 1 else [deeper]
        groups = min(len(children), max(parts - begun, 1))
        for group in range(groups):
            some = children[group * len(children) // groups : (group + 1) * len(children) // groups]
            branches.append(Branch(self.path[:depth], (0,) * depth + (sum(some),), share * len(some)))
        return branches


@dataclass(frozen=True, eq=False)
class Outcome:
    """What a batch found, the ticks it spent and that its memo saved, and the part of its branch that is left."""

    spent: int
    saved: int = 0
    rest: list[Branch] = field(default_factory=list)
    rows: dict[int, Rows] = field(default_factory=dict)
    counts: list[int] = field(default_factory=list)


class Batch(Protocol):
    def run(self, bits: ClassBits) -> Outcome: ...


def new_stack(bits: ClassBits, bar: float, branch: Branch, ticks: int) -> Stack:
    """A stack at the start of `branch` that asks for sensitivities above `bar`, with a memo to suit `ticks`."""
    classes, frames = len(bits.total), len(bits.total) + 1
    memo_rows = min(1 << (ticks // _TICKS_PER_MEMO_ROW).bit_length(), _MOST_MEMO_ROWS, 4 << classes)
    alive, thinned, todo = np.zeros((3, frames, bits.follows.shape[1]), np.uint64)
    stack = Stack(
        need=np.empty(classes, np.int64),
        edges=bits.edges.copy(),
        path=np.zeros(frames, np.uint64),
        hits=np.zeros(frames, np.int64),
        low=np.full(frames, np.inf),
        alive=alive,
        thinned=thinned,
        todo=todo,
        flow=np.empty((frames, len(bits.everyone)), np.uint64),
        memo=np.zeros((memo_rows, 4), np.int64),
        open=np.zeros((frames, 4), np.int64),
        meter=np.zeros(5, np.int64),
    )
    stack.flow[0] = bits.everyone
    alive[0] = todo[0] = _words([2**classes - 1], stack)
    stack.meter[DEPTH] = kernels.enter(bits, stack, bar, np.array(branch.path, np.uint64))
    todo[: len(branch.todo)] &= _words(branch.todo, stack)
    stack.meter[SPENT] = 0  # so that even the smallest batch gets further than the one before it
    return stack


def _words(sets: Sequence[int], stack: Stack) -> NDArray[np.uint64]:
    packed = b"".join(members.to_bytes(stack.todo[0].nbytes, "little") for members in sets)
    return np.frombuffer(packed, np.uint64).reshape(len(sets), -1)


def _outcome(stack: Stack, branch: Branch) -> Outcome:
    todo = [int.from_bytes(frame.tobytes(), "little") for frame in stack.todo[: stack.meter[DEPTH] + 1]]
    rest = Branch.of(stack.path.tolist(), todo, branch.share)
    return Outcome(max(int(stack.meter[SPENT]), 1), int(stack.meter[SAVED]), rest)


def _stops(ticks: int) -> list[int]:
    return [*range(_TICKS_PER_CALL, ticks, _TICKS_PER_CALL), ticks]


@dataclass(frozen=True)
class Walk:
    """Find the best `rows` cascades of `length` above `bar` in a branch or, to `stream` them, the first `rows`."""

    branch: Branch
    ticks: int
    length: int
    bar: float
    rows: int
    stream: bool

    def run(self, bits: ClassBits) -> Outcome:
        stack = new_stack(bits, self.bar, self.branch, self.ticks)
        # With a slot to spare the heap never fills, so the bar never rises.
        slots = self.rows + self.stream
        members, hits = np.empty((slots, self.length), np.uint16), np.empty((slots, self.length), np.int32)
        heap = Heap(np.full(slots, self.bar), np.zeros(slots, np.int64), np.arange(slots), members, hits)
        for stop in _stops(self.ticks):
            kernels.walk(bits, stack, heap, stop, self.rows if self.stream else self.ticks)
        filled = np.flatnonzero(heap.serial)
        filled = filled[np.lexsort((heap.serial[filled], -heap.value[filled]))]
        rows = Rows(members[heap.slot[filled]], hits[heap.slot[filled]], heap.value[filled])
        return replace(_outcome(stack, self.branch), rows={self.length: rows} if len(rows) else {})


@dataclass(frozen=True)
class Count:
    """Count the cascades above `bar` in a branch, by length, up to `longest`."""

    branch: Branch
    ticks: int
    longest: int
    bar: float

    def run(self, bits: ClassBits) -> Outcome:
        stack = new_stack(bits, self.bar, self.branch, self.ticks)
        stack.meter[WRITTEN] = lengths = self.longest + 1
        tallies = np.zeros(lengths + _TALLIES_PER_MEMO_ROW * len(stack.memo), np.uint64)
        ledger = np.zeros(lengths, np.int64)
        for stop in _stops(self.ticks):
            kernels.count(bits, stack, tallies, ledger, self.longest, stop)
        counts = tallies[:lengths].tolist()
        for depth in np.flatnonzero(stack.open[: stack.meter[DEPTH] + 1, KEY]).tolist():
            place, size = divmod(int(stack.open[depth, ANSWER]), 2**16)
            for length, more in enumerate(tallies[place : place + size].tolist(), depth + 1):
                counts[length] += more
        return replace(_outcome(stack, self.branch), counts=counts)


@dataclass(frozen=True, eq=False)
class SearchJob:
    """The table that all batches of one search share. A batch comes with a number by which its owner knows it."""

    bits: ClassBits

    @property
    def memory(self) -> int:
        memo = 8 * (4 + _TALLIES_PER_MEMO_ROW) * _MOST_MEMO_ROWS
        return memo + self.bits.edges.nbytes + len(self.bits.total) * self.bits.everyone.nbytes

    def warm_up(self) -> None:
        _load_kernels()

    def run(self, numbered: tuple[int, Batch]) -> Outcome:
        return numbered[1].run(ClassBits(*(read_only(array) for array in self.bits)))


@cache
def _load_kernels() -> None:
    labels = np.arange(2, dtype=np.int32)
    job = SearchJob(class_bits(PredictionTable(("a", "b"), labels, labels[None], np.full((1, 1, 1), 2, np.uint8)), 1))
    for batch in (Count(Branch((), (3,)), 9, 2, 0.5), Walk(Branch((), (3,)), 9, 2, 0.5, 1, False)):
        job.run((0, batch))
