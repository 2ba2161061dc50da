"""The methods paragraph of a screen, written from its settings."""

from collections.abc import Iterable

import numpy as np

from orderwood.errors import counted
from orderwood.experiments.baselines.result import Baselines
from orderwood.experiments.permutation.result import PermutationTest
from orderwood.experiments.screening.result import Screen
from orderwood.ordinal.geometry.arrangement import ALPHA
from orderwood.ordinal.geometry.shape import LEAST_GAIN
from orderwood.ordinal.preprocessing.transform import COUNTS, LOG, MOST_SAMPLES, NONE
from orderwood.reporting.methods import Methods, amount, listed


def of_screen(screen: Screen, test: PermutationTest | None, baselines: Baselines | None) -> Methods:
    sentences = [*_training(screen), *_search(screen), *_progression(screen)]
    if test:
        sentences += [
            f"The screen was repeated with {counted(test.permutations, 'permutation')} of the labels (seed "
            f"{test.settings['seed']}), and each cascade was compared with the best of its length in each, giving "
            "p = (b + 1) / (m + 1) where b of m were at least as good (Phipson and Smyth 2010); p-values were adjusted "
            "over the lengths by the single-step minP method (Westfall and Young 1993).",
            *test.record["notices"],
        ]
    if baselines:
        summary = baselines.summary()
        sentences.append(
            f"On the classes of {counted(len(summary), 'cascade')}, the architectures "
            f"{listed(summary.column_names[2:])} were scored with the same folds."
        )
    return Methods(sentences)


def _training(screen: Screen) -> Iterable[str]:
    settings, arrays = (
        screen.settings,
        screen.store.arrays(screen.run_id, "folds", "groups", "fold_groups", "feature_names"),
    )
    samples = sum(screen.class_sizes()["samples"].to_pylist()) if screen.held_out is None else len(screen.held_out)
    features = f", {counted(len(arrays['feature_names']), 'feature')}" if "feature_names" in arrays else ""
    yield (
        f"We screened {samples:,} samples ({len(screen.classes):,} classes{features}) for ordinal subcascades "
        f"(Lausser et al. 2020) with Orderwood {screen.record['version']}."
    )
    if external := len(screen.classes) - len(screen.screened):
        were = "was" if external == 1 else "were"
        yield f"{counted(external, 'class')} {were} predicted but took no part in any cascade."
    if "classifier" not in settings:
        yield "The predictions of the pair classifiers were made elsewhere."
        return
    if screen.held_out is not None:
        yield (
            f"A random {100 * settings['holdout']:g}% holdout of {screen.held_out.sum():,} samples (seed "
            f"{settings['seed']}) was set aside before the screen, and predicted by classifiers trained on the rest."
        )
    yield from _preprocessing(screen)
    if settings["classifier"] == "linear-svm":
        cost = settings["params"].get("C", 1)
        weights = ", balanced class weights" * bool(settings["params"].get("class_weight"))
        learner = f"soft-margin linear support vector machine (Cortes and Vapnik 1995; C = {cost:g}{weights})"
    else:
        given = "".join(f", {name} = {value!r}" for name, value in settings["params"].items())
        release = screen.record["libraries"].get("scikit-learn", "")
        learner = f"classifier ({' '.join(settings['classifier'].split())}{given}; scikit-learn {release})"
    scale = "standardised on its training samples" if settings["scale"] == "pair" else "not scaled"
    if settings.get("normalise", NONE) == NONE and not settings.get("components") and settings["scale"] != "pair":
        scale = "as given"
    yield f"For each pair of classes, a {learner} was trained on those two classes alone, with the features {scale}."
    yield from (text for text in screen.record["notices"] if text.startswith("Missing values"))
    repeats, folds = len(arrays["folds"]), len(np.unique(arrays["folds"][0]))
    if settings["reclassify"]:
        yield "No cross-validation was used: each classifier was scored on its own training samples (reclassification)."
        return
    if settings["leave_one_out"]:
        scheme = f"leave-one{'-group' * ('groups' in arrays or 'fold_groups' in arrays)}-out cross-validation"
    elif settings["folds_file"]:
        scheme = f"{repeats} × {folds}-fold cross-validation with given folds"
    else:
        scheme = f"{repeats} × {folds}-fold stratified cross-validation (seed {settings['seed']})"
    if "groups" in arrays:
        scheme += f", which kept the samples of each of {len(np.unique(arrays['groups'])):,} groups together"
    yield f"Each classifier predicted the held-out samples of all classes in a {scheme}."
    if "fold_groups" in arrays:
        yield "Samples with equal features were kept in one fold, and counted as one group."


def _preprocessing(screen: Screen) -> Iterable[str]:
    settings = screen.settings
    if settings.get("normalise") == COUNTS:
        total = screen.store.arrays(screen.run_id, "transform_total").popitem()[1]
        yield f"Each sample was normalised to the median total of {total:,.0f} counts, and log(1 + x) was taken."
    elif settings.get("normalise") == LOG:
        yield "The values were normalised to log(1 + x)."
    if count := settings.get("components"):
        samples = sum(screen.class_sizes()["samples"].to_pylist())
        sampled = f" (from a random {MOST_SAMPLES:,})" * (samples > MOST_SAMPLES)
        yield (
            f"The features were replaced by their first {counted(count, 'principal component')}, found without labels "
            f"on the samples of all folds{sampled}{' but not on the holdout' * (screen.held_out is not None)}."
        )
    yield from (text for text in screen.record["notices"] if text.startswith("The classes differ in sequencing depth"))


def _search(screen: Screen) -> Iterable[str]:
    settings, counts = screen.settings, screen.counts().to_pylist()
    reach = f"at least {settings['threshold']:g}" if settings["threshold"] else "above 0"
    longest = min(settings["max_length"] or len(screen.screened), len(screen.screened))
    yield (
        "A cascade gives a sample to the first class whose classifier prefers it to the next, and passed if the "
        f"sensitivity of each of its classes, pooled over the repeats, was {reach}."
    )
    space = f"{amount(screen.orders)} orders of {settings['min_length']} to {longest} classes"
    if not all(count["exact"] for count in counts):
        yield (
            f"The search of the {space} ended at a limit of {settings['max_nodes']:,} nodes, so the cascades reported "
            "are the best found and are not proven to be the best or the longest."
        )
    else:
        yield f"The search covered all {space}."
    if any(count["kept"] == settings["keep"] and not count["complete"] for count in counts):
        yield f"At most {counted(settings['keep'], 'cascade')} of each length, the best, were kept."
    grouped = ", counting groups rather than samples" if screen.store.arrays(screen.run_id, "groups") else ""
    basis = "use the holdout alone" if settings.get("holdout") else "are not corrected for the selection of cascades"
    if screen.query("FROM length_contenders WHERE run_id = $1 LIMIT 1").num_rows:
        basis = (
            "allow for the selection of cascades: each lower bound has a Bonferroni correction for the orders of its "
            "length that reach the uncorrected bound of the best, counted up to the number of ordered pairs of classes"
        )
    yield (
        "The 95% intervals of the minimal sensitivity combine exact binomial bounds on each class (Clopper and Pearson "
        f"1934){grouped}, and {basis}."
    )


def _progression(screen: Screen) -> Iterable[str]:
    if screen.findings()["p_arrangement"].null_count:
        return
    yield (
        "Shapes were judged from the unbiased squared distances between the class means. An inner class's gain is the "
        "excess of the distance between its neighbours over the longer of its two steps, divided by the shorter."
    )
    yield (
        f"A passing cascade was called a progression if every gain was above {LEAST_GAIN:g}, at both ends with 95% "
        "confidence under a wild bootstrap; if the minimum spanning tree of the means was shorter than for Gaussian "
        f"means with the covariance within classes (p ≤ {ALPHA:g}); and if it, or a path of the tree that it follows, "
        "was straighter than the best path of 95% of such means."
    )
