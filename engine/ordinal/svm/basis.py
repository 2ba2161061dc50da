"""A QR factorisation of the rows on an SVM's margin, kept up as rows come and go.

The rows, as columns, equal ``directions[:size].T @ triangle[:size, :size]``. Orthogonal factors, unlike a Gram
matrix, keep the small features' digits beside features in the millions.
"""

import math

from orderwood.jit.options import Floats, summing_step
from orderwood.ordinal.svm.kernels import add_scaled, dot

_DEPENDENT = 1e-14


@summing_step
def project_out(directions: Floats, size: int, vector: Floats, parts: Floats) -> None:
    """Take from `vector` its `parts` along the first `size` directions."""
    for at in range(size):
        parts[at] = dot(directions[at], vector, len(vector))
    for at in range(size):
        add_scaled(vector, -parts[at], directions[at], len(vector))


@summing_step
def append(directions: Floats, triangle: Floats, size: int, row: Floats, parts: Floats) -> bool:
    """Add `row` by Gram-Schmidt, twice over where once loses digits. False if it depends on the others."""
    width = len(row)
    if size == width:
        return False
    new = directions[size]
    for at in range(width):
        new[at] = row[at]
    for at in range(size):
        triangle[at, size] = 0.0
    whole = left = dot(new, new, width)
    for _ in range(2):
        project_out(directions, size, new, parts)
        for at in range(size):
            triangle[at, size] += parts[at]
        left = dot(new, new, width)
        if left > 0.05 * whole:
            break
    if left <= _DEPENDENT**2 * whole:
        return False
    length = triangle[size, size] = math.sqrt(left)
    for at in range(width):
        new[at] *= 1 / length
    return True


@summing_step
def remove(directions: Floats, triangle: Floats, size: int, place: int) -> None:
    """Drop the row at `place`, and make the triangle whole again by Givens rotations."""
    for line in range(size):
        entries = triangle[line, place if line <= place else line - 1 : size]
        for at in range(len(entries) - 1):
            entries[at] = entries[at + 1]
    for line in range(place, size - 1):
        upper, lower = triangle[line, line], triangle[line + 1, line]
        length = math.sqrt(upper * upper + lower * lower)
        _rotate(triangle[line, line : size - 1], triangle[line + 1, line : size - 1], upper / length, lower / length)
        _rotate(directions[line], directions[line + 1], upper / length, lower / length)


@summing_step
def _rotate(upper: Floats, lower: Floats, cosine: float, sine: float) -> None:
    for at in range(len(upper)):
        upper[at], lower[at] = cosine * upper[at] + sine * lower[at], cosine * lower[at] - sine * upper[at]


@summing_step
def solve(triangle: Floats, size: int, values: Floats) -> None:
    """values <- triangle^-1 values"""
    for line in range(size - 1, -1, -1):
        known = dot(triangle[line, line + 1 :], values[line + 1 :], size - line - 1)
        values[line] = (values[line] - known) / triangle[line, line]


@summing_step
def solve_transposed(triangle: Floats, size: int, values: Floats) -> None:
    """values <- triangle^-T values"""
    for line in range(size):
        values[line] /= triangle[line, line]
        add_scaled(values[line + 1 :], -values[line], triangle[line, line + 1 :], size - line - 1)
