"""`orderwood fit`, `predict` and `evaluate`."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import orderwood
from orderwood import FitSettings, ForestSettings, Inputs, Matching, Reading, Resources, Rooted, ScoreSettings
from orderwood.cli.options import DataArgument, Format, FormatOption, with_options
from orderwood.cli.output import notice, print_parts, print_result, print_table
from orderwood.errors import InputError

app = typer.Typer()

_FEATURES_SHOWN = 10
ModelArgument = Annotated[Path, typer.Argument(metavar="MODEL", help="A file from `orderwood fit`.")]
TrustOption = Annotated[
    list[str] | None, typer.Option(metavar="TYPE", help="Load this type, though it could run code. Repeatable.")
]


@app.command(
    epilog="Examples: `orderwood fit last 6 1 5 9 3 --output digits.model`, "
    "`orderwood fit dag --algorithm label-specialization --trees 100 --output dag.model`"
)
@with_options(FitSettings, Rooted, ForestSettings, Inputs, Reading, Resources)
def fit(
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="RUN [CLASS...] | DATA...",
            help="A screen's number or `last`, and a cascade in order (default: the best of the longest). "
            "Or the number of its tree. "
            "Or data with a hierarchy: files, which are pooled, or a name from `orderwood datasets`.",
        ),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    form: FormatOption = Format.TABLE,
    **options: Any,
) -> None:
    """Train a cascade of a screen, or a hierarchical model, on all the samples, and write it to one file."""
    orderwood.check_destination(output)
    if words[0] == "last" or words[0].isdecimal():
        own = (FitSettings.of(options), ForestSettings.of(options))
        if any(group.changed() for group in own):
            raise InputError("A cascade is trained as its screen was. Drop the options of a model or a forest.")
        options = {name: value for name, value in options.items() if not any(name in vars(group) for group in own)}
        _save_cascade(orderwood.fit_cascade(words[0], words[1:], **options), output, form)
        return
    if {options.pop("data"), options.pop("root")} != {None}:
        raise InputError("--data and --root go with a RUN. For a hierarchical model, name the data after `fit`.")
    model = orderwood.fit(words, **options)
    model.save(output)
    _say_written(f"{model.algorithm} model", model, output)
    if model.feature_shares() is not None:
        print_table(model.importances().slice(0, _FEATURES_SHOWN if form is Format.TABLE else None), form)


def _say_written(what: str, model: "orderwood.CascadeModel | orderwood.HierarchyModel", output: Path) -> None:
    notice(f"Wrote the {what} to {output}.")
    if model.trust_options:
        notice(f"`orderwood predict` will load it only with {model.trust_options}")


def _save_cascade(model: "orderwood.CascadeModel", output: Path, form: Format) -> None:
    import pyarrow as pa

    model.save(output)
    _say_written("tree" if model.is_tree else "cascade", model, output)
    first: dict[str, Any] = {"position": range(1, len(model.order) + 1)}
    if model.is_tree:
        first = {"parent": [None, *(model.order[parent] for parent, _ in model.cascade.edges)]}
    print_table(pa.table(first | {"class": model.order}), form)


@app.command(epilog="Example: `orderwood predict digits.model new-samples.csv --format csv`")
@with_options(Matching, Reading)
def predict(
    model: ModelArgument,
    data: DataArgument,
    threshold: Annotated[
        float | None,
        typer.Option(metavar="X", help="List a hierarchy's labels from this confidence; or end a --path there."),
    ] = None,
    path: Annotated[bool, typer.Option("--path", help="Give each example one best path in the hierarchy.")] = False,
    max_terms: Annotated[
        int | None, typer.Option(metavar="N", help="With --format cafa, the most terms of an example. Default: 1500.")
    ] = None,
    trust: TrustOption = None,
    form: Annotated[
        Literal["table", "csv", "json", "cafa"],
        typer.Option("--format", metavar="table|csv|json|cafa", help="How to print the result."),
    ] = "table",
    **options: Any,
) -> None:
    """Apply a model to new samples. Features are matched by name.

    A cascade gives each sample a class and a position.
    A hierarchical model gives, as CSV or JSON, a confidence for every label.
    As a table it gives the labels from 0.5, or the best path if its training examples had one each.
    """
    if (max_terms is not None and form != "cafa") or (path and form == "cafa"):
        raise InputError("--max-terms goes with --format cafa, and --path does not.")
    loaded, options = orderwood.load_model(model, trusted=trust or ()), options | {"progress": True}
    if isinstance(loaded, orderwood.CascadeModel):
        if threshold is not None or path or form == "cafa":
            raise InputError(
                "A cascade gives classes and no confidences. Leave out --threshold, --path and --format cafa."
            )
        print_table(loaded.predict(data, **options), Format(form))
    elif form == "cafa":
        options |= {} if max_terms is None else {"max_terms": max_terms}
        orderwood.write_cafa(loaded.stream(data, "cafa", threshold, **options), sys.stdout)
    else:
        usual = "confidences" if form != "table" else "paths" if loaded.labels.single_path else "labels"
        tables = loaded.stream(
            data, "paths" if path else usual if threshold is None else "labels", threshold, **options
        )
        # On a terminal a list of names would read as a cascade.
        print_parts(
            (own.drop_columns(["path"] * (form == "table" and "path" in own.column_names)) for own in tables),
            Format(form),
        )


@app.command(
    epilog="Examples: `orderwood evaluate stages.model second-cohort.csv --allow-missing`, "
    "`orderwood evaluate --predictions ours.tsv theirs.tsv --hierarchy go-basic.obo --annotations truth.tsv`"
)
@with_options(ScoreSettings, Matching, Reading, Resources)
def evaluate(
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="MODEL DATA | FILE...",
            help="A file from `orderwood fit`, and labelled samples. With --predictions, files of ID, term and score.",
        ),
    ],
    predictions: Annotated[bool, typer.Option("--predictions", help="Score and compare such files.")] = False,
    trust: TrustOption = None,
    form: FormatOption = Format.TABLE,
    **options: Any,
) -> None:
    """Score a model on labelled samples that it was not trained on, or other tools' predictions, with intervals."""
    if not predictions and len(words) != 2:
        raise InputError("Give a MODEL and DATA, or else --predictions and files.")
    given: dict[str, Any] = {"predictions": words} if predictions else {"model": words[0], "data": words[1]}
    print_result(orderwood.evaluate(**given, trusted=trust or (), **options), form)
