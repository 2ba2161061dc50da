"""`orderwood fit`, `predict` and `evaluate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import orderwood
from orderwood import FitSettings, ForestSettings, Inputs, Matching, Reading, Resources, Rooted
from orderwood.cli.options import DataArgument, Format, FormatOption, with_options
from orderwood.cli.output import notice, print_result, print_table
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
            raise InputError("A cascade is trained as its screen was. Drop --algorithm, --seed and forest options.")
        options = {name: value for name, value in options.items() if not any(name in vars(group) for group in own)}
        _save_cascade(orderwood.fit_cascade(words[0], words[1:], **options), output, form)
        return
    if {options.pop("data"), options.pop("root")} != {None}:
        raise InputError("--data and --root go with a RUN. For a hierarchical model, name the data after `fit`.")
    model = orderwood.fit(words, **options)
    model.save(output)
    notice(f"Wrote the {model.algorithm} model to {output}.")
    print_table(model.importances().slice(0, _FEATURES_SHOWN if form is Format.TABLE else None), form)


def _save_cascade(model: "orderwood.CascadeModel", output: Path, form: Format) -> None:
    import pyarrow as pa

    model.save(output)
    notice(f"Wrote the {'tree' if model.is_tree else 'cascade'} to {output}.")
    if model.trust_options:
        notice(f"`orderwood predict` will load it only with {model.trust_options}")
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
        float | None, typer.Option(metavar="X", help="List a hierarchy's labels from this confidence, one to a row.")
    ] = None,
    trust: TrustOption = None,
    form: FormatOption = Format.TABLE,
    **options: Any,
) -> None:
    """Apply a model to new samples. Features are matched by name.

    A cascade gives each sample a class and a position.
    A hierarchical model gives, as CSV or JSON, a confidence for every label,
    and as a table the labels from 0.5.
    """
    loaded, options = orderwood.load_model(model, trusted=trust or ()), options | {"progress": True}
    if isinstance(loaded, orderwood.CascadeModel):
        if threshold is not None:
            raise InputError("A cascade gives classes and no confidences. Leave out --threshold.")
        print_table(loaded.predict(data, **options), form)
    elif threshold is not None:
        print_table(loaded.annotate(data, threshold, **options), form)
    else:
        print_table((loaded.annotate if form is Format.TABLE else loaded.predict)(data, **options), form)


@app.command(epilog="Example: `orderwood evaluate stages.model second-cohort.csv --allow-missing`")
@with_options(Matching, Reading, Resources)
def evaluate(
    model: ModelArgument,
    data: DataArgument,
    trust: TrustOption = None,
    form: FormatOption = Format.TABLE,
    **options: Any,
) -> None:
    """Score a model on labelled samples that it was not trained on, with intervals."""
    print_result(orderwood.evaluate(model, data, trusted=trust or (), **options), form)
