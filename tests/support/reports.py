"""Runs to report on, and the reading of a report."""

import json

import numpy as np
from bs4 import BeautifulSoup

import orderwood
from orderwood.datasets import generate

LONG = "Stage IV adenocarcinoma of the lung with {} distant metastases, after two lines of treatment"
HOSTILE = (
    "</script><script>alert(1)</script>",
    'it\'s "quoted" \\ &amp;',
    "[red]",
    "$x$ $\\frac$",
    "=1+1",
    "<img src=x onerror=alert(1)>",
    "急性骨髄性白血病",
    "مرحلة",
    LONG.format("few"),
    LONG.format("many"),
)


def named_line(names, samples=12, spacing=6.0):
    """Values and labels of classes that lie on a line in the order of `names`."""
    data = generate.line(len(names), samples, 3, spacing)
    return data.values, np.repeat(names, samples)


def screen_of(names, **options):
    drawn = {} if options.keys() & {"leave_one_out", "reclassify"} else {"repeats": 2, "folds": 3}
    return orderwood.screen(*named_line(names), **drawn | {"threshold": 0.7, "ray": "off"} | options)


def comparison_of(names, **options):
    """Two names are the parents of the others."""
    values, labels = named_line(range(2, len(names)), spacing=2.0)
    hierarchy = orderwood.Hierarchy.from_edges((names[at % 2], names[at]) for at in range(2, len(names)))
    settings = {"trees": 5, "folds": 2, "resamples": 100, "ray": "off"} | options
    return orderwood.compare(values, [[names[label]] for label in labels], hierarchy=hierarchy, **settings)


def read(path):
    """A report's elements, and the data of its table."""
    page = BeautifulSoup(path.read_text("utf-8"), "html.parser")
    return page, json.loads(page.select_one("#data").string)
