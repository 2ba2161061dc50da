"""What confidences are scored against, and CAFA's measures worked out one example at a time."""

import numpy as np

from orderwood.hierarchy.dag import ROOT, Hierarchy, LabelSets, Namespaces
from orderwood.hierarchy.measures.bootstrap import Bootstrap
from orderwood.hierarchy.measures.scores import Scoring


def scoring_for(truth, hierarchy=None, **fields):
    examples, labels = truth.shape
    hierarchy, every = (
        hierarchy or Hierarchy(tuple(map(str, range(labels))), ((ROOT,),) * labels),
        np.ones(labels, bool),
    )
    usual = {"namespaces": Namespaces.of(hierarchy, {}), "folds": np.zeros(examples, np.int32)}
    usual |= {"scored": every, "counted": every, "learnable": every, "accretion": np.ones((1, labels))}
    usual["bootstrap"] = Bootstrap(np.arange(examples), 0, 0.95, 0)
    return Scoring(hierarchy, truth=LabelSets.from_dense(truth), **usual | fields)


def cafa_point(true_sets, predicted_sets, weight):
    """At one threshold. Each example has a set of true terms, and a set of predicted ones."""

    def size(terms):
        return sum(map(weight, terms))

    pairs = list(zip(true_sets, predicted_sets, strict=True))
    precisions = [size(true & said) / size(said) for true, said in pairs if size(said)]
    precision = np.mean(precisions) if precisions else 0
    recall = np.mean([size(true & said) / size(true) if size(true) else 0 for true, said in pairs])
    return {
        "coverage": len(precisions) / len(pairs),
        "precision": precision,
        "recall": recall,
        "f": 2 * precision * recall / (precision + recall or 1),
        "fp": np.mean([size(said - true) for true, said in pairs]),
        "fn": np.mean([size(true - said) for true, said in pairs]),
    }
