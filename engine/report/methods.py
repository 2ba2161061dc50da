"""The methods paragraph of a run, written from its settings, with its references."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from typing import TYPE_CHECKING

import numpy as np

from orderwood.errors import counted
from orderwood.experiments.comparing.settings import FLOOR
from orderwood.hierarchy.forest_settings import ForestSettings

if TYPE_CHECKING:
    from orderwood import Baselines, Comparison, PermutationTest, Screen

_REFERENCES = {
    "Lausser et al. 2020": "Lausser L, Schäfer LM, Kühlwein SD, Kestler AMR, Kestler HA (2020). Detecting ordinal "
    "subcascades. Neural Processing Letters 52(3), 2583–2605. doi:10.1007/s11063-020-10362-0",
    "Cortes and Vapnik 1995": "Cortes C, Vapnik V (1995). Support-vector networks. Machine Learning 20(3), 273–297. "
    "doi:10.1007/BF00994018",
    "Clopper and Pearson 1934": "Clopper CJ, Pearson ES (1934). The use of confidence or fiducial limits illustrated "
    "in the case of the binomial. Biometrika 26(4), 404–413. doi:10.1093/biomet/26.4.404",
    "Phipson and Smyth 2010": "Phipson B, Smyth GK (2010). Permutation p-values should never be zero: calculating "
    "exact p-values when permutations are randomly drawn. Statistical Applications in Genetics and Molecular Biology "
    "9(1), Article 39. doi:10.2202/1544-6115.1585",
    "Westfall and Young 1993": "Westfall PH, Young SS (1993). Resampling-Based Multiple Testing: Examples and Methods "
    "for p-Value Adjustment. Wiley, New York.",
    "Vidulin and Džeroski 2020": "Vidulin V, Džeroski S (2020). Hierarchy decomposition pipeline: a toolbox for "
    "comparison of model induction algorithms on hierarchical multi-label classification problems. In: Discovery "
    "Science, Lecture Notes in Computer Science 12323. Springer, Cham. doi:10.1007/978-3-030-61527-7_32",
    "Vens et al. 2008": "Vens C, Struyf J, Schietgat L, Džeroski S, Blockeel H (2008). Decision trees for hierarchical "
    "multi-label classification. Machine Learning 73(2), 185–214. doi:10.1007/s10994-008-5077-3",
    "Kocev et al. 2013": "Kocev D, Vens C, Struyf J, Džeroski S (2013). Tree ensembles for predicting structured "
    "outputs. Pattern Recognition 46(3), 817–833.",
}


@dataclass(frozen=True)
class Methods:
    sentences: list[str] = field(default_factory=list)

    @property
    def paragraph(self) -> str:
        return " ".join(self.sentences)

    @property
    def references(self) -> list[str]:
        """Those that the paragraph cites."""
        return [entry for key, entry in sorted(_REFERENCES.items()) if key in self.paragraph]


def amount(number: int) -> str:
    if number < 10**12:
        return f"{number:,}"
    mantissa, power = f"{Decimal(number):.1e}".split("e+")
    return f"{mantissa} × 10{power.translate(str.maketrans('0123456789', '⁰¹²³⁴⁵⁶⁷⁸⁹'))}"


def of_screen(screen: "Screen", test: "PermutationTest | None", baselines: "Baselines | None") -> Methods:
    sentences = [*_training(screen), *_search(screen)]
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
            f"{_and(summary.column_names[2:])} were scored with the same folds."
        )
    return Methods(sentences)


def _training(screen: "Screen") -> Iterable[str]:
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
    if settings["classifier"] == "linear-svm":
        cost = settings["params"].get("C", 1)
        weights = ", balanced class weights" * bool(settings["params"].get("class_weight"))
        learner = f"soft-margin linear support vector machine (Cortes and Vapnik 1995; C = {cost:g}{weights})"
    else:
        given = "".join(f", {name} = {value!r}" for name, value in settings["params"].items())
        release = screen.record["libraries"].get("scikit-learn", "")
        learner = f"classifier ({' '.join(settings['classifier'].split())}{given}; scikit-learn {release})"
    scale = "standardised on its training samples" if settings["scale"] == "pair" else "as given"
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


def _search(screen: "Screen") -> Iterable[str]:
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


def of_comparison(result: "Comparison") -> Methods:
    settings, facts, labels = result.settings, result.description.facts, result.labels().to_pydict()
    features = int(facts["numeric_features"]) + int(facts["nominal_features"])
    drawn = ForestSettings(features_per_node=settings["features_per_node"]).features_drawn(features)
    algorithms, groups, held_out = settings["algorithms"], result.resampled_groups, len(result.examples())
    if settings["folds"] is None:
        scheme = f"a separate test set of {held_out:,} of the examples"
    else:
        drawing = "given" if settings["folds_file"] else "stratified" if settings.get("stratify") else "random"
        scheme = f"a {settings['folds']}-fold cross-validation with {drawing} folds"
        scheme += f", which kept each of {groups:,} groups together" if groups else ""
    growth = [
        f"{counted(drawn, 'feature')} drawn at each node",
        *["one random split of each"] * settings["random_thresholds"],
        f"at least {counted(settings['min_leaf'], 'bootstrap draw')} in a leaf",
        f"depth at most {settings['max_depth']}" if settings["max_depth"] else "no pruning",
    ]
    sentences = [
        f"We evaluated the hierarchical classification algorithm{'s' * (len(algorithms) > 1)} {_and(algorithms)} "
        f"(Vidulin and Džeroski 2020) with Orderwood {result.record['version']}, on {facts['examples']:,} examples "
        f"with {counted(features, 'feature')} and a {facts['shape']} of {facts['labels']:,} labels.",
        f"Each uses random forests of {counted(settings['trees'], 'predictive clustering tree')} (Vens et al. 2008; "
        f"Kocev et al. 2013), with {_and(growth)} (seed {settings['seed']}).",
    ]
    if settings.get("min_examples"):
        sentences.append(f"Labels with fewer than {settings['min_examples']:,} examples had been left out.")
    if "baseline" in algorithms:
        sentences.append(
            f"In the baseline a top label weighs 1, and any other {settings['weight_base']:g} times the mean of its "
            "parents."
        )
    kind = "label" if settings["score_labels"] == "all" else "most specific label"
    skipped = f" (leaving out {_and(settings['skip_labels'])})" if settings["skip_labels"] else ""
    frequency = "overall" if "stratify" in settings and settings["folds"] else "training"
    sentences.append(
        f"Predictions came from {scheme}, and were ranked by their average precision, pooled over "
        f"{counted(sum(labels['scored']), kind)}{skipped}, beside a predictor of each label's {frequency} frequency "
        f"({FLOOR})."
    )
    if result.gaps()["low"].null_count == 0:
        sentences.append(
            f"Simultaneous {100 * settings['level']:g}% intervals for all pairwise differences come from "
            f"{settings['resamples']:,} paired bootstrap resamples of the held-out {'groups' if groups else 'examples'}"
            "; they leave out the variance of training."
        )
    return Methods(sentences)


def _and(words: Iterable[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last
