"""The data sets that can be given by name."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class Entry:
    """One line of the catalogue. `labels` counts the classes, or the labels of the hierarchy."""

    name: str
    task: Literal["classes", "hierarchy"]
    samples: int
    features: int
    labels: int
    origin: Literal["bundled", "generated", "download"]
    source: str
    licence: str


@dataclass(frozen=True)
class Remote:
    """Where a file is published, and the SHA-256 of its unpacked content."""

    url: str
    sha256: str


_PIPELINE = "https://github.com/vedranav/hierarchy-decomposition-pipeline/raw/master/src/test/resources"
_YEAST = "https://github.com/EGiunchiglia/C-HMCNN/raw/06d35feab7067756e288c3b0f3e570a8fb7c99d5/HMC_data"
_TERMS = "see the source"


def _yeast(name: str, samples: int, features: int, labels: int, sha256: str) -> tuple[Entry, Remote]:
    benchmark = name.partition(".")[0]
    scheme = benchmark.partition("_")[2]
    entry = Entry(name, "hierarchy", samples, features, labels, "download", "Yeast genes; Vens et al. 2008", _TERMS)
    return entry, Remote(f"{_YEAST}/datasets_{scheme}/{benchmark}/{name}.arff", sha256)


_DOWNLOADS = (
    (
        Entry("enron", "hierarchy", 1648, 1001, 56, "download", "E-mails; Klimt and Yang 2004", _TERMS),
        Remote(f"{_PIPELINE}/enron.harff.zip", "5670be9ded5ff467494c885504939feaa05adcb903dbc33880bde0aab6b46b74"),
    ),
    (
        Entry("phyletic_profiles", "hierarchy", 15313, 2071, 1260, "download", "Genes; Vidulin et al. 2016", _TERMS),
        Remote(
            f"{_PIPELINE}/phyletic_profiles.harff.zip",
            "0b6cc1fc732cf9f4520bd0502894eef06c4b987991b2d58106f502c1d779aa9f",
        ),
    ),
    _yeast("cellcycle_FUN.train", 1628, 77, 499, "4c97ccf6f15b49392b3bda7fec1f601ed921746ef0b78d6fcd4c85a0424dfd66"),
    _yeast("cellcycle_FUN.valid", 848, 77, 499, "8914f37522a484ce1790625e4993d89eed73ce4f6d667711c691a389e3a4f982"),
    _yeast("cellcycle_FUN.test", 1281, 77, 499, "2dd7798e23375743b2e31e0236d9a6cb7a73351a777efe381946105417fd1299"),
    _yeast("church_FUN.train", 1630, 27, 499, "e8bce577579698c81f180d6d34614379c6bbd91f326b7eb3704edcbea67910c2"),
    _yeast("church_FUN.valid", 844, 27, 499, "9e8ae10a09ae6770ea5e09cfb5aaf8b2343a102e6de1ea9f59cc9e58f511ec84"),
    _yeast("church_FUN.test", 1281, 27, 499, "ce9441f12777a3cea8d1ece41301a2e1e12477be232c984b2d13b77ad928c96e"),
    _yeast("eisen_GO.train", 1055, 79, 3573, "f676731f646932e80675136a63c54fb3a65ccdf73dd5c6e4e5e8e6e37c4ccb38"),
    _yeast("eisen_GO.valid", 528, 79, 3573, "2f86e74250a146c731cffbd7e1bccf4bae909cb7901d054641910bc935a50da9"),
    _yeast("eisen_GO.test", 835, 79, 3573, "7553824793bf0cef4e220e26784e29b617bbd5c8346657a451384a3d61feffb2"),
)

_ENTRIES = (
    Entry("optdigits", "classes", 5620, 64, 10, "bundled", "Handwritten digits; Alpaydin and Kaynak, UCI", "CC BY 4.0"),
    Entry("myoblasts", "classes", 271, 300, 4, "bundled", "Muscle cells over three days; Trapnell", "Artistic-2.0"),
    Entry("glass", "hierarchy", 214, 9, 10, "bundled", "Glass fragments; German, UCI", "CC BY 4.0"),
    Entry("line", "classes", 400, 10, 8, "generated", "Classes on a line", "MIT"),
    Entry("branching", "classes", 450, 10, 9, "generated", "Classes on a path that forks", "MIT"),
    Entry("blobs", "classes", 400, 10, 8, "generated", "Classes at random places", "MIT"),
    Entry("wide", "classes", 120, 5000, 6, "generated", "Classes on a line, among many features", "MIT"),
    Entry("counts", "classes", 480, 2000, 8, "generated", "Sparse counts of cell types in a tree", "MIT"),
    Entry("dag", "hierarchy", 600, 30, 40, "generated", "A random DAG of labels", "MIT"),
    *(entry for entry, _ in _DOWNLOADS),
)

BUNDLED = Path(__file__).with_name("data")
BUNDLED_LABELS = {"optdigits": "digit", "myoblasts": "hours", "glass": "type"}
REMOTES = {entry.name: remote for entry, remote in _DOWNLOADS}


def catalogue() -> tuple[Entry, ...]:
    """The data sets that `load` and every command take by name."""
    return _ENTRIES
