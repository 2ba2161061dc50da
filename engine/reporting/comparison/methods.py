"""The methods paragraph of a comparison, written from its settings."""

from pathlib import Path

from orderwood.errors import counted
from orderwood.experiments.comparing.result import Comparison
from orderwood.experiments.comparing.settings import FLOOR, MEASURES
from orderwood.hierarchy.forest.settings import ForestSettings
from orderwood.hierarchy.learners.decompositions import ALGORITHMS
from orderwood.reporting.methods import Methods, listed


def of_comparison(result: Comparison) -> Methods:
    sentences, settings = _of_files(result) if result.is_of_files else _of_algorithms(result), result.settings
    if result.namespaces:
        origin = "the annotations that were scored" if result.is_of_files else "the training annotations"
        sentences.append(
            "Fmax, weighted Fmax and Smin (Clark and Radivojac 2013; Zhou et al. 2019) were computed as by cafaeval "
            "without the roots, for each namespace on the examples annotated in it, after scores had been propagated "
            f"to ancestors. Information accretion came from {Path(settings['ia']).name if settings['ia'] else origin}."
        )
    if result.gaps()["low"].null_count < len(result.gaps()):
        resampled = "groups" if result.resampled_groups else "examples"
        sentences.append(
            f"Simultaneous {100 * settings['level']:g}% intervals for all pairwise differences come from "
            f"{settings['resamples']:,} paired bootstrap resamples of the held-out {resampled}"
            "; they leave out the variance of training."
        )
    return Methods(sentences)


def _of_files(result: Comparison) -> list[str]:
    settings, over = result.settings, ", as a mean over the namespaces" * (len(result.namespaces) > 1)
    return [
        f"We scored the predictions in {listed(result.entrants)} with Orderwood {result.record['version']}, against "
        f"the annotations of {len(result.examples()):,} examples in {Path(settings['annotations']).name} and the "
        f"hierarchy in {Path(settings['hierarchy']).name}. They were ranked by {MEASURES[result.measure][1]}"
        f"{over * (result.measure != 'pooled_ap')}."
    ]


def _of_algorithms(result: Comparison) -> list[str]:
    settings, facts, labels = result.settings, result.description.facts, result.labels().to_pydict()
    features = int(facts["numeric_features"]) + int(facts["nominal_features"])
    drawn = ForestSettings(features_per_node=settings["features_per_node"]).features_drawn(features)
    algorithms, groups, held_out = result.entrants, result.resampled_groups, len(result.examples())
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
    forests = [name for name in algorithms if name in ALGORITHMS]
    cited = " (Vidulin and Džeroski 2020)"
    subject = "Each" if forests == algorithms else f"Each of {listed(forests or [''])}{cited}"
    sentences = [
        f"We evaluated the hierarchical classification algorithm{'s' * (len(algorithms) > 1)} {listed(algorithms)}"
        f"{cited * (forests == algorithms)} with Orderwood {result.record['version']}, on {facts['examples']:,} "
        f"examples with {counted(features, 'feature')} and a {facts['shape']} of {facts['labels']:,} labels."
    ]
    if forests:
        sentences.append(
            f"{subject} uses random forests of {counted(settings['trees'], 'predictive clustering tree')} (Vens et al. "
            f"2008; Kocev et al. 2013), with {listed(growth)} (seed {settings['seed']})."
        )
    sentences += filter(None, result.store.arrays(result.run_id, "methods").get("methods", ()))
    if settings.get("min_examples"):
        sentences.append(f"Labels with fewer than {settings['min_examples']:,} examples had been left out.")
    if "baseline" in algorithms:
        sentences.append(
            f"In the baseline a top label weighs 1, and any other {settings['weight_base']:g} times the mean of its "
            "parents."
        )
    kind = "label" if settings["score_labels"] == "all" else "most specific label"
    skipped = f" (leaving out {listed(settings['skip_labels'])})" if settings["skip_labels"] else ""
    frequency = "overall" if "stratify" in result.record["settings"] and settings["folds"] else "training"
    measure = f"their average precision, pooled over {counted(sum(labels['scored']), kind)}"
    sentences.append(
        f"Predictions came from {scheme}, and were ranked by "
        f"{measure if result.measure == 'pooled_ap' else MEASURES[result.measure][1]}{skipped}, beside a predictor of "
        f"each label's {frequency} frequency ({FLOOR})."
    )
    if len(result.namespaces) > 1:
        sentences.append("Each namespace was trained and scored on the examples that are annotated in it.")
    return sentences
