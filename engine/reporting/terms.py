"""The words that a report explains to a reader who has never met them, and the titles of its tables' columns."""

from collections.abc import Iterable

TERMS = {
    "cascade": "An order of classes that a chain of two-class classifiers can follow. In a ≺ b ≺ c, read “a before b "
    "before c”, a sample moves on from a until a classifier stops it.",
    "progression": "A cascade whose classes really lie one after another, written a -- b -- c. Unrelated classes can "
    "form a cascade too: its shape is then peeling, or unclear.",
    "sensitivity": "The share of a class's samples that get their own class, in cross-validation. A cascade's minimal "
    "sensitivity is that of its worst class, and it passes if that reaches the threshold.",
    "verdict": "Solid if the whole 95% interval of the minimal sensitivity reaches the threshold, borderline if the "
    "interval includes it, and fails if none of it does.",
    "arrangement p": "How often means at random places lie as nearly in line as the classes' means do.",
    "repeats": "Of the cross-validation, each with other folds. A cascade may pass in some and not in others.",
    "holdout": "Samples that were set aside before the search, and so give a score that the search did not flatter.",
    "purity": "The share of a left-out class's samples that go to the one class that gets most of them.",
    "alternative": "A class that this cascade leaves out, but one of the longest has. One that none has is uncovered.",
    "pair classifier": "One that is trained on two classes alone, and is then given the samples of all classes.",
    "pooled AP": "Average precision over all pairs of an example and a label. It is 1 if every true pair has a higher "
    "confidence than every false one.",
    "interval": "The range of the gap to the best. If it includes 0, the gap may be chance.",
    "mean AUPRC": "The area under a label's precision-recall curve, as a mean in which rare labels count as much as "
    "common ones.",
    "mean AUC": "The chance that an example with a label gets a higher confidence than one without, as a mean over the "
    "labels. Guessing gives 0.5.",
    "Fmax": "The best harmonic mean, over all thresholds, of precision (the share of an example's predicted labels "
    "that are true) and recall (the share of its true ones that are predicted).",
    "weighted Fmax": "Fmax in which each label counts by its information, so that an obvious one counts little.",
    "Smin": "The least distance, over all thresholds, from missing no information and adding no false one, in bits. "
    "Lower is better.",
    "leaf accuracy": "The share of examples whose most likely path ends at their true label.",
    "coverage": "The share of examples that have any prediction.",
    "namespace": "A separate part of an ontology, such as the Gene Ontology's molecular functions.",
    "baseline": "One random forest for all the labels.",
    "child-vs-parent": "A forest for each label, trained on the examples of its parent.",
    "label-specialization": "A forest for each parent, which chooses among its children.",
    "labels-without-hierarchy": "One forest for the most specific labels, which are those at which a path ends.",
    "label-vs-rest": "A forest for each most specific label, trained on all examples.",
    "network": "A small neural network.",
    "kernel-ridge": "A weighted vote of similar training examples.",
    "blend": "The network, kernel ridge and a forest together.",
    "label-frequency": "Guesses how common each label is, blind to the features. Skill means beating it.",
}

# A column's title, and what it means where the title does not say.
_COLUMNS = {
    "first_class": ("From", ""),
    "second_class": ("To", ""),
    "support": ("Support", "The share of bootstrap resamples whose tree has this edge."),
    "distance": ("Distance", "Between the two class means, where two classes an average distance apart have 1."),
    "in_progression": ("In a progression", "Whether the classes along this edge lie one after another."),
    "gains": ("Gains", "How far each inner class lies between its neighbours: 0 if not at all, 3 on an even line."),
    "sensitivity": ("Sensitivity", "The share of the class's samples that get their own class."),
    "lower": ("95% from", ""),
    "upper": ("95% to", ""),
    "rate": ("Share", "Of the true class's samples."),
    "place": ("Place", "The class's place in the order. The other columns are of its samples' positions."),
    "genes": ("Genes", ""),
    "found": ("Found", "How many of the set's genes are among the features."),
    "by_chance": ("By chance", "The mean score of random sets of the same size and expression."),
    "z": ("z", "By how many standard deviations of those the set is above them."),
    "draws": ("Random sets", ""),
    "p_value": ("p", ""),
    "p_adjusted": ("Adjusted p", "It allows for the number of tests."),
    "fdr": ("FDR", "The false discovery rate: the share of the rows down to this one that chance would explain."),
    "min_sensitivity": ("Minimal sensitivity", "That of the worst class."),
    "trend": ("Trend", "The rank correlation with the order, in the weaker half of it. Positive is rising."),
    "correlation": ("Correlation", "The same over the whole order."),
    "steps": ("Steps", "How many steps of the order go that way."),
    "stability": ("Stability", "The share of folds without which the feature is still found."),
    "mean_rank": ("Mean rank", "Over the data sets; 1 is the best."),
    "firsts": ("First on", "The number of data sets on which it leads alone."),
    "beats": ("Clearly beats", ""),
    "significant": ("Clear", ""),
    "comparison": ("Run", ""),
    "dataset": ("Data set", ""),
    "datasets": ("Data sets", ""),
    "statistic": ("Friedman's statistic", ""),
    "critical_difference": ("Critical difference", "The gap in mean rank that Nemenyi's test would call clear."),
}

MEASURES = {
    "min_sensitivity": "The share of the worst class's samples that get their own class.",
    "accuracy": "The share of the samples of the model's classes that get their own class.",
    "position_correlation": "The rank correlation of the samples' positions with the places of their classes.",
    "missing_weight": "The share of the model's weight that lay on features which this data lacks.",
    "lead_over_frequency": "How far pooled AP is above that of guessing how common each label is.",
    **{term.lower().replace(" ", "_"): TERMS[term] for term in ("pooled AP", "mean AUPRC", "mean AUC", "Fmax")},
    "leaf_accuracy": TERMS["leaf accuracy"],
}


def explained(terms: Iterable[str]) -> dict[str, str]:
    """Those that are known. A name such as ``baseline+knn`` is explained by its parts."""
    found = {}
    for term in terms:
        own, _, classifier = term.partition("+")
        if own in TERMS:
            found[own] = TERMS[own]
            if classifier:
                found[f"+{classifier}"] = "The same with this classifier in the forest's place."
    return found


def title_of(column: str) -> str:
    return _COLUMNS.get(column, (column.replace("_", " ").capitalize(),))[0]


def meanings_of(columns: Iterable[str]) -> dict[str, str]:
    return {title: meaning for title, meaning in (_COLUMNS.get(column, ("", "")) for column in columns) if meaning}
