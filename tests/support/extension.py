"""What another package might add: two learners and a kind of run. It uses only the public names."""

import numpy as np

import orderwood


@orderwood.register_learner
class Centroids(orderwood.Learner):
    name, version, method = "centroids", 1, "Centroids scores an example by its distance from each label's mean."

    def fit(self, training):
        truth = training.truth
        return {"means": truth.T @ training.values / np.maximum(truth.sum(axis=0), 1)[:, None]}

    def predict(self, model, values):
        return 1 / (1 + np.linalg.norm(values[:, None] - model["means"], axis=2))


@orderwood.register_learner
class Squared(Centroids):
    """Its unit is given the result of the other learner's."""

    name, method = "squared", ""

    def units(self, training):
        return [self.unit(training, needs=Centroids().units(training))]

    def run(self, training, batch):
        [(_, [needed])] = batch
        yield needed if training.fold is None else {"held_out": needed["held_out"] ** 2}

    def predict(self, model, values):
        return super().predict(model, values) ** 2


@orderwood.register_kind
class Census(orderwood.Run):
    """The size of each class.

    We counted the samples.
    """

    kind, exports = "census", ("sizes",)

    def sizes(self):
        return self.query("SELECT name, samples FROM plugin_sizes WHERE run_id = $1 ORDER BY name")

    def plot(self, ax):
        """A bar for each class."""
        ax.bar(*self.sizes().to_pydict().values())


def census(data):
    session, sizes = orderwood.Session(), orderwood.describe(data).class_sizes
    with session.recording("census", data, {}, source=data) as writer:
        writer.write("plugin_sizes", {"name": list(sizes), "samples": list(sizes.values())})
    return Census(session.store, session.run_id)
