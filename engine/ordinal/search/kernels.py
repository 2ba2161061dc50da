"""The hot loops of the search: one step down the tree of prefixes, and the three walks built on it.

Frame d of a `Stack` is the state after the first d classes of `path`: which unused classes are still candidates, and
which samples of them, and of the last class, still flow on. All that can follow a prefix depends on that state alone.

Work is counted in ticks: for each class tried, one per word of a class set, and about one per eight words of samples
read. A walk returns when its ticks are spent, and goes on from there when called again.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from orderwood.jit.intrinsics import count_bits
from orderwood.jit.options import inlined_step, kernel
from orderwood.ordinal.search.bits import MIXED, PASSES, ClassBits

DEPTH, SPENT, SAVED, HASHED, WRITTEN = range(5)  # the entries of Stack.meter
KEY, CHECK, ANSWER, COST = range(4)  # the columns of Stack.memo and Stack.open
UNCOUNTABLE = 2**63  # counts stop here

ZERO, ONE, ALL = np.uint64(0), np.uint64(1), np.uint64(2**64 - 1)


class Stack(NamedTuple):
    """The working memory of one walk.

    Attributes
    ----------
    need
        The hits that each class needs. They only rise.
    edges
        The walk's own copy of `ClassBits.edges`, from which it strikes classes as `need` rises.
    path, hits, low
        The prefix, its members' hits, and ``low[d]``, the lowest sensitivity among its first d - 1 members.
    alive, thinned, todo
        For each frame, the sets of candidates, of classes that have lost samples, and of children not yet tried.
    flow
        For each frame, the samples that still flow on, valid for thinned classes. Row 0 holds all samples.
    memo, open
        What is known about states met before, by fingerprint, and the entry that each frame will leave there.
        A key of 0 means none.
    """

    need: NDArray[np.int64]
    edges: NDArray[np.uint64]
    path: NDArray[np.uint64]
    hits: NDArray[np.int64]
    low: NDArray[np.float64]
    alive: NDArray[np.uint64]
    thinned: NDArray[np.uint64]
    todo: NDArray[np.uint64]
    flow: NDArray[np.uint64]
    memo: NDArray[np.int64]
    open: NDArray[np.int64]
    meter: NDArray[np.int64]


class Heap(NamedTuple):
    """The best cascades of a walk, worst on top: lowest `value`, then highest `serial`. `slot` is the row of each."""

    value: NDArray[np.float64]
    serial: NDArray[np.int64]
    slot: NDArray[np.int64]
    members: NDArray[np.uint16]
    hits: NDArray[np.int32]


@inlined_step
def _lowest_bit(word: Any) -> Any:
    return np.uint64(count_bits(~word & (word - ONE)))


@inlined_step
def _survivors(bits: ClassBits, stack: Stack, depth: int, earlier: Any, later: Any, member: Any) -> Any:
    """Count the samples of `member` that reach the classifier and go to `later`, and put them in the next frame."""
    word, bit = member >> np.uint64(6), ONE << (member & np.uint64(63))
    thinned = stack.thinned[depth, word] & bit
    cell = np.uint64(0)
    if stack.edges[earlier, later, MIXED, word] & bit:
        cell = np.uint64(bits.cell[bits.pair[earlier, later], member])
    elif not thinned:
        return bits.total[member]
    flip = ZERO if cell and earlier < later else ALL
    source, target = np.uint64(depth if thinned else 0), np.uint64(depth + 1)
    first, width = bits.start[member], bits.start[member + ONE] - bits.start[member]
    count = 0
    for offset in range(width):
        flowing = stack.flow[source, first + offset] & (bits.words[cell + offset] ^ flip)
        stack.flow[target, first + offset] = flowing
        count += count_bits(flowing)
    stack.meter[SPENT] += 1 + np.int64(width >> np.uint64(3))
    return count


@inlined_step
def _descend(bits: ClassBits, stack: Stack, depth: int, child: Any, more: int) -> int:
    """Append `child` to the prefix of `depth` classes and fill the next frame.

    Returns the number of candidates left, or -1 if the longer prefix fails or leaves fewer than `more`. With `more`
    below 0 the prefix is only scored. `child` must be in the frame's `todo` set.
    """
    sets = stack.alive.shape[1]
    stack.meter[SPENT] += sets
    stack.path[depth] = child
    left = 0
    if depth == 0:
        for word in range(sets):
            stack.todo[1, word] = bits.follows[child, word]
            stack.alive[1, word] = stack.alive[0, word]
        stack.alive[1, child >> np.uint64(6)] ^= ONE << (child & np.uint64(63))
        return len(bits.total) - 1
    last = stack.path[depth - 1]
    for word in range(sets):
        left += count_bits(stack.alive[depth, word] & stack.edges[last, child, PASSES, word])
    if left < more:
        return -1
    stack.hits[depth - 1] = _survivors(bits, stack, depth, child, last, last)
    if stack.hits[depth - 1] < stack.need[last]:
        return -1
    stack.hits[depth] = _survivors(bits, stack, depth, last, child, child)
    if stack.hits[depth] < stack.need[child]:
        return -1
    stack.low[depth + 1] = min(stack.low[depth], stack.hits[depth - 1] / bits.total[last])
    if more < 0:
        return 0
    for word in range(sets):
        alive = stack.alive[depth, word] & stack.edges[last, child, PASSES, word]
        thinned = stack.thinned[depth, word] | stack.edges[last, child, MIXED, word]
        unsure = alive & thinned
        while unsure:
            place = _lowest_bit(unsure)
            bit, member = ONE << place, np.uint64(64 * word) + place
            unsure ^= bit
            if _survivors(bits, stack, depth, last, child, member) < stack.need[member]:
                alive ^= bit
                left -= 1
                # A whole class that fails here fails here after any prefix.
                stack.edges[last, child, PASSES, word] &= ~bit | stack.thinned[depth, word]
                if left < more:
                    return -1
        stack.alive[depth + 1, word] = alive
        stack.thinned[depth + 1, word] = thinned
        stack.todo[depth + 1, word] = alive & bits.follows[child, word]
    return left


@inlined_step
def _next_child(stack: Stack, depth: int) -> Any:
    """Take the lowest class out of the frame's `todo`; ALL if it is empty."""
    for word in range(stack.todo.shape[1]):
        todo = stack.todo[depth, word]
        if todo:
            stack.todo[depth, word] = todo & (todo - ONE)
            return np.uint64(64 * word) + _lowest_bit(todo)
    return ALL


@inlined_step
def _scrambled(word: Any) -> Any:
    word = (word ^ (word >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(29))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(32))


@inlined_step
def _absorb(key: Any, check: Any, word: Any, place: Any) -> tuple[Any, Any]:
    """Add one word of a state, and where it stands, to the two halves of a fingerprint."""
    return (
        key + _scrambled(word + np.uint64(0x9E3779B97F4A7C15) * (place + ONE)),
        check + _scrambled(word ^ np.uint64(0xD1B54A32D192ED03) * (place + ONE)),
    )


@inlined_step
def _recall(bits: ClassBits, stack: Stack, depth: int) -> int:
    """Open a memo entry for the frame, under a 128-bit fingerprint of its state. Returns its row if known, else -1."""
    last = stack.path[depth - 1]
    beyond = np.uint64(len(bits.everyone))
    key, check = _absorb(ZERO, ZERO, last, beyond)
    ticks = np.int64(4)
    for word in range(stack.alive.shape[1]):
        members = stack.alive[depth, word]
        key, check = _absorb(key, check, members, beyond + np.uint64(word + 1))
        if last >> np.uint64(6) == np.uint64(word):
            members |= ONE << (last & np.uint64(63))
        members &= stack.thinned[depth, word]
        while members:
            member = np.uint64(64 * word) + _lowest_bit(members)
            members &= members - ONE
            for place in range(bits.start[member], bits.start[member + ONE]):
                key, check = _absorb(key, check, stack.flow[depth, place], place)
            ticks += 1 + np.int64(bits.start[member + ONE] - bits.start[member]) // 4
    stack.meter[SPENT] += ticks
    stack.meter[HASHED] += ticks
    stack.open[depth, KEY] = np.int64(key | ONE)
    stack.open[depth, CHECK] = np.int64(check)
    stack.open[depth, COST] = stack.meter[SPENT] + stack.meter[SAVED]
    row = stack.open[depth, CHECK] & (len(stack.memo) - 1)
    known = stack.memo[row, KEY] == stack.open[depth, KEY] and stack.memo[row, CHECK] == stack.open[depth, CHECK]
    return int(row) if known else -1


@inlined_step
def _memo_pays(stack: Stack) -> Any:
    """Where states rarely recur, fingerprints get only a small share of the work."""
    return stack.meter[HASHED] < 20_000 + stack.meter[SAVED] // 2 + stack.meter[SPENT] // 32


@inlined_step
def _remember(stack: Stack, depth: int) -> None:
    """Move the frame's entry to the memo, with the work that the frame would have taken without one."""
    row = stack.open[depth, CHECK] & (len(stack.memo) - 1)
    stack.open[depth, COST] = min(stack.meter[SPENT] + stack.meter[SAVED] - stack.open[depth, COST], 2**30)
    for column in range(4):
        stack.memo[row, column] = stack.open[depth, column]


@inlined_step
def _raise_need(bits: ClassBits, stack: Stack, bar: float) -> None:
    for member in range(len(bits.total)):
        nearest = np.int64(bar * bits.total[member] + 0.5)
        stack.need[member] = nearest + (nearest / bits.total[member] <= bar)
    stack.meter[SPENT] += len(bits.total) // 4


@kernel
def enter(bits: ClassBits, stack: Stack, bar: float, path: NDArray[np.uint64]) -> int:
    """Ask for sensitivities above `bar`, and fill the frames along `path`. Returns how many of its classes pass."""
    _raise_need(bits, stack, bar)
    for depth in range(len(path)):
        child = path[depth]
        candidate = stack.todo[depth, child >> np.uint64(6)] >> (child & np.uint64(63)) & ONE
        if not candidate or _descend(bits, stack, depth, child, np.int64(0)) < 0:
            return depth
    return len(path)


@inlined_step
def _replace_worst(heap: Heap, value: float, serial: int) -> None:
    slot, place = heap.slot[0], 0
    while 2 * place + 1 < len(heap.value):
        below = 2 * place + 1
        other = min(below + 1, len(heap.value) - 1)
        if (heap.value[other], heap.serial[below]) < (heap.value[below], heap.serial[other]):
            below = other
        if heap.value[below] >= value:
            break
        heap.value[place], heap.serial[place], heap.slot[place] = (
            heap.value[below],
            heap.serial[below],
            heap.slot[below],
        )
        place = below
    heap.value[place], heap.serial[place], heap.slot[place] = value, serial, slot


@inlined_step
def _keep(bits: ClassBits, stack: Stack, heap: Heap) -> int:
    """Put the cascade on the stack in place of the worst kept, and raise `need` to beat the new worst.

    Cascades come in class order, so a later one must be strictly better. Returns the frame to go on from.
    """
    length, slot, bar = heap.members.shape[1], heap.slot[0], heap.value[0]
    for place in range(length):
        heap.members[slot, place] = stack.path[place]
        heap.hits[slot, place] = stack.hits[place]
        stack.open[place, KEY] = 0  # no dead end after all
    stack.meter[WRITTEN] += 1
    stack.meter[SPENT] += 4 + length // 4
    value = min(stack.low[length], stack.hits[length - 1] / bits.total[stack.path[length - 1]])
    _replace_worst(heap, value, stack.meter[WRITTEN])
    depth = length - 1
    if heap.value[0] > bar:
        _raise_need(bits, stack, heap.value[0])
        while stack.low[depth] <= heap.value[0]:
            depth -= 1
    return int(depth)


@kernel
def walk(bits: ClassBits, stack: Stack, heap: Heap, ticks: int, rows: int) -> None:
    """Branch and bound for the best cascades of the heap's length, until `ticks` are spent or `rows` were written.

    The memo holds dead ends: states from which ANSWER more classes cannot meet `need`, and so no greater number can.
    """
    length, depth = heap.members.shape[1], stack.meter[DEPTH]
    while depth >= 0 and stack.meter[SPENT] < ticks and stack.meter[WRITTEN] < rows:
        child = _next_child(stack, depth)
        if child == ALL:
            if stack.open[depth, KEY]:
                _remember(stack, depth)
            depth -= 1
            continue
        more = length - depth - 1
        if _descend(bits, stack, depth, child, more if more else -1) < 0:
            continue
        if not more:
            depth = _keep(bits, stack, heap)
            continue
        depth += 1
        stack.open[depth, KEY], stack.open[depth, ANSWER] = 0, more
        if more >= 3 and _memo_pays(stack):
            row = _recall(bits, stack, depth)
            if row >= 0 and stack.memo[row, ANSWER] <= more:
                stack.meter[SAVED] += stack.memo[row, COST]
                depth -= 1
    stack.meter[DEPTH] = depth


@inlined_step
def _add_tally(stack: Stack, tallies: NDArray[np.uint64], source: int, target: int, size: int) -> None:
    for offset in range(size):
        room = np.uint64(UNCOUNTABLE) - min(tallies[target + offset], np.uint64(UNCOUNTABLE))
        tallies[target + offset] += min(tallies[source + offset], room)
    stack.meter[SPENT] += 1 + size // 8


@kernel
def count(
    bits: ClassBits, stack: Stack, tallies: NDArray[np.uint64], ledger: NDArray[np.int64], longest: int, ticks: int
) -> None:
    """Count the passing cascades of each length up to `longest`, until `ticks` are spent.

    Frame d counts a cascade of length k in ``tallies[ledger[d] + k]``. A frame with a memo entry has a tally of its
    own, which it adds to its parent's at the end; ANSWER is its place times 2**16, plus its size.
    """
    depth = stack.meter[DEPTH]
    while depth >= 0 and stack.meter[SPENT] < ticks:
        child = _next_child(stack, depth)
        if child == ALL:
            if stack.open[depth, KEY]:
                _remember(stack, depth)
                answer = stack.open[depth, ANSWER]
                _add_tally(stack, tallies, answer >> 16, ledger[depth - 1] + depth + 1, answer & 0xFFFF)
            depth -= 1
            continue
        left = _descend(bits, stack, depth, child, 0 if depth + 1 < longest else -1)
        if left < 0:
            continue
        tallies[ledger[depth] + depth + 1] += ONE
        if not left:
            continue
        depth += 1
        stack.open[depth, KEY], ledger[depth] = 0, ledger[depth - 1]
        size, free = min(left, longest - depth), stack.meter[WRITTEN]
        if left >= 4 and free + size <= len(tallies) and _memo_pays(stack):
            row = _recall(bits, stack, depth)
            if row >= 0 and stack.memo[row, ANSWER] & 0xFFFF >= size:
                stack.meter[SAVED] += stack.memo[row, COST]
                _add_tally(stack, tallies, stack.memo[row, ANSWER] >> 16, ledger[depth] + depth + 1, size)
                depth -= 1
            else:
                stack.open[depth, ANSWER], ledger[depth] = free << 16 | size, free - depth - 1
                stack.meter[WRITTEN] += size
    stack.meter[DEPTH] = depth


@kernel
def expand(bits: ClassBits, stack: Stack, prefixes: NDArray[np.uint16], children: NDArray[np.int32]) -> None:
    """Try each class after each of the passing `prefixes`, which are cheapest in class order.

    Where that passes, ``children[row, child]`` becomes the candidates left and the hits of the last two members.
    """
    length = prefixes.shape[1]
    for row in range(len(prefixes)):
        shared = 0
        while row and prefixes[row, shared] == prefixes[row - 1, shared]:
            shared += 1
        for depth in range(shared, length):
            _descend(bits, stack, depth, np.uint64(prefixes[row, depth]), np.int64(0))
        while True:
            child = _next_child(stack, length)
            if child == ALL:
                break
            children[row, child, 0] = _descend(bits, stack, length, child, np.int64(0))
            children[row, child, 1], children[row, child, 2] = stack.hits[length - 1], stack.hits[length]
