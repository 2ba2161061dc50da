"""What a column's name says of its role."""

import re
from collections.abc import Sequence

from orderwood.datasets.reading import Reading
from orderwood.datasets.table import matching

# In order of strength: of `class` and `group`, the first is the label.
LABELS = (
    re.compile(r"(class|label|target)(e?s)?|class[ _.-]?(label|name)|y", re.IGNORECASE),
    re.compile(r"category|diagnosis|outcome|phenotype|condition|stage|species|(cell[ _.-]?|sub)?type", re.IGNORECASE),
)
# Always an identifier: id, patient_id, SampleID, ID_REF. Gene symbols such as BID and Id2 do not match.
IDENTIFIER = re.compile(r"(?i:id|.*[ _.-]id|id[ _.-].*|(?:row|sample|patient|subject|case|cell)id)|.*[a-z]I[Dd]")
# An identifier if no value is repeated. Some are what pandas, R and readr call an unnamed column.
COUNTER = re.compile(
    r"(|.*[ _.-])(#|no\.?|nr\.?|index|idx)|unnamed: [\d.]+|__index_level_\d+__|\.\.\.1|"
    r"(row|obs|observation|sample|patient|subject|case|record|specimen|participant|animal|serial|)"
    r"[ _.-]?(num|number|names?|)|barcode|accession|mrn|key",
    re.IGNORECASE,
)
# An identifier even if it repeats, since one individual gives several samples.
INDIVIDUAL = re.compile(
    r"(patient|subject|subj|participant|person|donor|individual|animal|mouse)"
    r"[ _.-]?(id|no\.?|nr\.?|num|number|name|code|)",
    re.IGNORECASE,
)
# Says what a sample is or how it was treated, and so not whom it is from.
LEVEL = re.compile(
    "type|class|label|level|stage|grade|categor|cluster|leiden|louvain|annot|state|phase|tissue|condition|treatment|"
    "diagnos|disease|source_name|species|genus|time|dose|hour|day|week",
    re.IGNORECASE,
)
_ANY = re.compile(
    "|".join([*(f"(?i:{pattern.pattern})" for pattern in (*LABELS, COUNTER, INDIVIDUAL)), IDENTIFIER.pattern]),
)


def has_role(name: str) -> bool:
    """Whether the name is one that labels or identifiers go by."""
    return bool(name) and len(name) < 100 and _ANY.fullmatch(name) is not None


def wanted_as_text(names: Sequence[str], reading: Reading) -> set[int]:
    """The columns that may turn out to hold names, which must keep their spelling: ``01`` is not ``1``."""
    asked = {column for name in reading.columns for column in matching(names, name)}
    return asked | {column for column, name in enumerate(names) if has_role(name)}
