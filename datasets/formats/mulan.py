"""The XML file that says which attributes of a Mulan ARFF file are labels, and how they nest."""

import re
from pathlib import Path
from xml.etree import ElementTree

from orderwood.datasets.formats import files
from orderwood.datasets.labels.ontology import Edge, Ontology
from orderwood.datasets.reading import Reading
from orderwood.errors import InputError

_PART = re.compile(r"[-_.](?:train|test|valid)\w*$", re.IGNORECASE)


def is_label_file(path: str | Path | None) -> bool:
    return path is not None and files.suffix(Path(path)) == ".xml"


def labels_of(arff: Path, reading: Reading) -> Ontology | None:
    """From the file given to --hierarchy, else from one beside the data that has its name."""
    if is_label_file(reading.hierarchy):
        path = files.existing(str(reading.hierarchy))
        if (found := _read(path)) is None:
            raise InputError(f"{path.name} lists no Mulan labels. Give the XML file that came with {arff.name}.")
        return found
    stem = re.split(r"\.h?arff", arff.name, flags=re.IGNORECASE)[0]
    beside = (arff.with_name(f"{name}.xml") for name in (stem, _PART.sub("", stem)))
    return next((_read(path) for path in beside if path.is_file()), None)


def _read(path: Path) -> Ontology | None:
    with files.foreign(path, "XML"):
        top = ElementTree.fromstring(files.unpack(path))
    edges: list[Edge] = [
        (parent.get("name"), child.attrib["name"])
        for parent in top.iter()
        for child in parent.iterfind("{*}label[@name]")
    ]
    return Ontology(path.name, edges, declared=True) if edges else None
