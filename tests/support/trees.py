"""The forest's slow twin: dense labels, every split tried in full, and trees as nested objects."""

from dataclasses import dataclass, field

import numpy as np

FEATURES, THRESHOLDS, BOOTSTRAP = 2, 3, 5


def bits(key, index):
    """SplitMix64."""
    mixed = (key + (int(index) + 1) * 0x9E3779B97F4A7C15) % 2**64
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ mixed >> shift) * factor % 2**64
    return mixed ^ mixed >> 31


def fraction(key, index):
    return (bits(key, index) >> 11) / 2**53


def below(key, index, limit):
    return (bits(key, index) >> 31) * int(limit) >> 33


@dataclass
class Tree:
    frequencies: np.ndarray
    feature: int | None = None
    threshold: float = 0.0
    sides: dict = field(default_factory=dict)
    gain: float = 0.0
    share: float = 0.0
    children: list = field(default_factory=lambda: [None, None])

    def side(self, value):
        """0 for left, 1 for right, None for both."""
        if np.isnan(value):
            return None
        return self.sides.get(value) if self.sides else int(value > self.threshold)

    def predict(self, row):
        if self.feature is None:
            return self.frequencies
        side = self.side(row[self.feature])
        if side is not None:
            return self.children[side].predict(row)
        return self.share * self.children[0].predict(row) + (1 - self.share) * self.children[1].predict(row)


@dataclass
class Grower:
    """`values` and `labels` are dense, and hold the training rows only."""

    values: np.ndarray
    nominal: list
    labels: np.ndarray
    label_weights: np.ndarray
    settings: object

    def tree(self, seed, number, sample_weight=None):
        key = bits(bits(seed, 0), number)
        stream, count = bits(key, BOOTSTRAP), len(self.values)
        if sample_weight is None:
            drawn = [below(stream, draw, count) for draw in range(count)]
        else:
            edges = np.cumsum(sample_weight)
            drawn = [np.searchsorted(edges, fraction(stream, draw) * edges[-1], "right") for draw in range(count)]
        self.features = list(range(self.values.shape[1]))
        return self.node(np.bincount(drawn, minlength=count), key, 0)

    def squares(self, weights):
        """The label-weighted sum of squares about the mean."""
        mean = weights @ self.labels / weights.sum()
        return weights @ (self.labels - mean) ** 2 @ self.label_weights

    def gain(self, weights, goes_left):
        left, right = weights * goes_left, weights * ~goes_left
        if min(left.sum(), right.sum()) < self.settings.min_leaf:
            return -np.inf
        return self.squares(weights) - self.squares(left) - self.squares(right)

    def splits(self, feature, weights, key, tolerance):
        """(gain, threshold, sides) of each split to try."""
        column = self.values[:, feature].astype(float)
        levels = sorted(set(column[weights > 0]))
        if len(levels) < 2:
            return
        if feature in self.nominal:
            subset = self.subset(column, weights, levels, bits(key, feature), tolerance)
            yield self.gain(weights, np.isin(column, subset)), 0.0, {v: int(v not in subset) for v in levels}
        elif self.settings.random_thresholds:
            part = fraction(key, feature)
            threshold = levels[0] * (1 - part) + levels[-1] * part
            yield self.gain(weights, column <= threshold), threshold, {}
        else:
            for low, high in zip(levels, levels[1:], strict=False):  # noqa: RUF007
                yield self.gain(weights, column <= low), (low + high) / 2, {}

    def subset(self, column, weights, levels, coins, tolerance):
        if self.settings.random_thresholds:
            subset = [levels[0], *(level for level in levels[1:] if bits(coins, level) % 2 == 0)]
            return subset[: len(levels) - 1]
        subset, best = [], 0.0
        while True:
            larger = subset
            for level in levels:
                gain = self.gain(weights, np.isin(column, [*subset, level]))
                if gain > best + tolerance:
                    best, larger = gain, [*subset, level]
            if larger == subset:
                return subset
            subset = larger

    def node(self, weights, key, depth):
        totals, settings, features = weights @ self.labels, self.settings, self.features
        tree = Tree(totals / weights.sum())
        tolerance = 1e-9 * (totals * (totals < weights.sum())) @ self.label_weights
        if not tolerance or weights.sum() < 2 * settings.min_leaf or depth == settings.max_depth:
            return tree
        for turn in range(settings.features_drawn(len(features))):
            other = turn + below(bits(key, FEATURES), turn, len(features) - turn)
            features[turn], features[other] = features[other], features[turn]
            for gain, threshold, sides in self.splits(features[turn], weights, bits(key, THRESHOLDS), tolerance):
                if gain > tree.gain + tolerance:
                    tree.gain, tree.feature, tree.threshold, tree.sides = gain, features[turn], threshold, sides
        if tree.feature is None:
            return tree

        sides = np.array([tree.side(float(value)) for value in self.values[:, tree.feature]])
        tree.share = weights @ (sides == 0) / weights.sum()
        light = int(tree.share >= 0.5)
        leaving = weights * (sides == light)
        tree.children[1 - light] = self.node(weights - leaving, bits(key, 1 - light), depth + 1)
        tree.children[light] = self.node(leaving, bits(key, light), depth + 1)
        return tree
