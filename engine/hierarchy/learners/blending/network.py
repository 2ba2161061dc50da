"""A neural network with two hidden layers and an output for each label. One is trained for each inner fold."""

from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from orderwood.hierarchy.dag import LabelSets
from orderwood.hierarchy.learners.blending.inner import Inner
from orderwood.hierarchy.learners.blending.member import Member, Trained, log_odds, logistic
from orderwood.hierarchy.learners.encoding import Singles
from orderwood.hierarchy.learners.protocol import Arrays, Problem
from orderwood.jit.options import summing_kernel
from orderwood.matrices.forms import Rows

_BATCH, _RATE, _DECAY = 64, 0.003, 0.1
# Adam's two memories. Its epsilon is large, or the few examples of a rare label would move its weights at full pace.
_MOMENTUM, _MEMORY, _EPSILON = 0.9, 0.99, 0.2
# Fewer features than the last cannot stand in for each other, and are disturbed less.
_INPUT_DROPOUT, _INPUT_NOISE, _MANY_FEATURES = 0.1, 0.4, 50
# Training is checked after each round: an epoch, unless that would be very short or very long.
_MOST_ROUNDS, _PATIENCE, _AVERAGING, _MOST_CHECKED = 80, 4, 0.15, 2000


class Layer(NamedTuple):
    weights: NDArray[Any]
    biases: NDArray[Any]


class Network(Member):
    name, version = "network", 1
    method = (
        "network is the mean of five neural networks with two hidden layers of at most 512 and 256 rectified units, "
        "trained with dropout, input noise and AdamW; each was stopped early on its own fifth of the training examples."
    )

    def train(self, inner: Inner, folds: Sequence[int]) -> Iterator[Trained]:
        for fold in folds:
            rows, checked = inner.without(fold), inner.within(fold)[:_MOST_CHECKED]
            width = int(np.clip(2 ** round(np.log2(len(rows)) - 0.8), 128, 512))
            sizes = np.array([inner.encoded.shape[1], width, width // 2, inner.targets.width])
            parameters = _trained(inner, rows, checked, sizes, inner.stream(self.name, fold))
            yield Trained({"sizes": sizes, "parameters": parameters}, fold, fold)

    def apply(self, arrays: Arrays, inputs: Singles) -> NDArray[Any]:
        return logistic(forward(layers_of(arrays["parameters"], arrays["sizes"]), inputs)[-1])

    def warm_up(self, problem: Problem) -> None:
        _adam_step(*np.zeros((4, 1), np.float32), np.float32(0))


def layers_of(parameters: NDArray[Any], sizes: NDArray[Any]) -> list[Layer]:
    """Views of one vector, so that one loop updates them all."""
    shapes = [(inputs + 1, outputs) for inputs, outputs in pairwise(sizes.tolist())]
    parts = np.split(parameters, np.cumsum([rows * columns for rows, columns in shapes])[:-1])
    return [Layer(part.reshape(shape)[:-1], part.reshape(shape)[-1]) for part, shape in zip(parts, shapes, strict=True)]


def forward(layers: Sequence[Layer], inputs: NDArray[Any], kept: Sequence[NDArray[Any]] = ()) -> list[NDArray[Any]]:
    """What each layer is given, and last the log odds. In training only the `kept` hidden units act, doubly."""
    given = [inputs]
    for at, (weights, biases) in enumerate(layers):
        given.append(sums := given[-1] @ weights)
        sums += biases
        if at < len(layers) - 1:
            np.maximum(sums, 0, out=sums)
            if kept:
                sums *= kept[at]
                sums *= 2
    return given


def backward(
    layers: Sequence[Layer], given: list[NDArray[Any]], targets: LabelSets, weights: Singles, into: Sequence[Layer]
) -> None:
    """The gradient of the cross-entropy, summed over labels and weighted examples, after `forward` in training."""
    errors = logistic(given[-1])
    errors[targets.examples, targets.labels] -= 1
    errors *= weights[:, None]
    for at in reversed(range(len(layers))):
        np.matmul(given[at].T, errors, out=into[at].weights)
        errors.sum(axis=0, out=into[at].biases)
        if at:
            errors = errors @ layers[at].weights.T
            errors *= given[at] > 0
            errors *= 2


def _trained(inner: Inner, rows: Rows, checked: Rows, sizes: NDArray[Any], stream: np.random.Generator) -> Singles:
    """The running mean of the parameters, from the round with the least squared error on the `checked` rows."""
    parameters, gradient, first, second = np.zeros((4, int((sizes[:-1] + 1) @ sizes[1:])), np.float32)
    layers, gradients = layers_of(parameters, sizes), layers_of(gradient, sizes)
    for weights, _ in layers:
        spread = 0.01 if weights is layers[-1].weights else len(weights) ** -0.5
        weights[:] = spread * stream.standard_normal(weights.shape, np.float32)
    layers[-1].biases[:] = log_odds(inner.frequencies(rows), 1e-7)
    epoch, batches = -(-len(rows) // _BATCH), enumerate(_batches(rows, stream), 1)
    inputs, truth = inner.encoded[checked], inner.targets.take(checked)
    mean, best, least, best_round = parameters.copy(), parameters.copy(), np.inf, 0
    for round_ in range(_MOST_ROUNDS):
        for step, batch in islice(batches, int(np.clip(epoch, 8, max(160, epoch // 10)))):
            kept = [_bytes(stream, len(batch), size) < 128 for size in sizes[1:-1]]
            given = forward(layers, _disturbed(inner.encoded[batch], stream), kept)
            backward(layers, given, inner.targets.take(batch), inner.weights[batch], gradients)
            rate = _RATE * np.sqrt(1 - _MEMORY**step) / (1 - _MOMENTUM**step)
            _adam_step(parameters, gradient, first, second, np.float32(rate))
        mean += (parameters - mean) * np.float32(max(_AVERAGING, 2 / (round_ + 2)))
        errors = logistic(forward(layers_of(mean, sizes), inputs)[-1])
        errors[truth.examples, truth.labels] -= 1
        if (error := float(np.einsum("ij,ij->i", errors, errors) @ inner.weights[checked])) < least:
            best, least, best_round = mean.copy(), error, round_
        elif round_ - best_round >= max(_PATIENCE, round_ // 5):
            break
    return best


def _batches(rows: Rows, stream: np.random.Generator) -> Iterator[Rows]:
    while True:
        yield from np.array_split(stream.permutation(rows), -(-len(rows) // _BATCH))


def _bytes(stream: np.random.Generator, rows: int, columns: int) -> NDArray[np.uint8]:
    raw = np.asarray(stream.bit_generator.random_raw(rows * columns // 8 + 1))
    return raw.view(np.uint8)[: rows * columns].reshape(rows, columns)


def _disturbed(inputs: Singles, stream: np.random.Generator) -> Singles:
    """With some values dropped, and uniform noise of a given standard deviation added to all."""
    dropped, noise = min(1, inputs.shape[1] / _MANY_FEATURES) * np.array([_INPUT_DROPOUT, _INPUT_NOISE])
    inputs *= (_bytes(stream, *inputs.shape) >= round(256 * dropped)) * np.float32(1 / (1 - dropped))
    inputs += (_bytes(stream, *inputs.shape) - np.float32(127.5)) * np.float32(noise * 12**0.5 / 256)
    return inputs


@summing_kernel
def _adam_step(parameters: Singles, gradient: Singles, first: Singles, second: Singles, rate: np.float32) -> None:
    """AdamW. The tiny terms keep the moments of an idle unit from becoming subnormal, which is slow."""
    tiny = np.float32(1e-20)
    for at in range(len(parameters)):
        slope = gradient[at]
        first[at] = mean = np.float32(_MOMENTUM) * first[at] + np.float32(1 - _MOMENTUM) * slope + tiny
        second[at] = square = np.float32(_MEMORY) * second[at] + np.float32(1 - _MEMORY) * slope * slope + tiny
        decayed = parameters[at] * np.float32(1 - _RATE * _DECAY)
        parameters[at] = decayed - rate * mean / (np.sqrt(square) + np.float32(_EPSILON))
