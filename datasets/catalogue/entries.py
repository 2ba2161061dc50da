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
_BENCHMARKS = "https://github.com/EGiunchiglia/C-HMCNN/raw/06d35feab7067756e288c3b0f3e570a8fb7c99d5/HMC_data"
_TERMS = "see the source"


_OTHERS = {
    "Diatoms": "Images of algae; Dimitrovski et al. 2012",
    "Enron": "E-mails; Klimt and Yang 2004",
    "ImCLEF07A": "X-ray images; Dimitrovski et al. 2011",
}


def _arff(name: str, samples: int, features: int, labels: int, sha256: str) -> tuple[Entry, Remote]:
    benchmark = name.partition(".")[0]
    subject, _, scheme = benchmark.partition("_")
    folder = "others" if subject in _OTHERS else f"datasets_{scheme}/{benchmark}"
    source = _OTHERS.get(subject, "Yeast genes; Vens et al. 2008")
    entry = Entry(name, "hierarchy", samples, features, labels, "download", source, _TERMS)
    return entry, Remote(f"{_BENCHMARKS}/{folder}/{name}.arff", sha256)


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
    _arff("cellcycle_FUN.train", 1628, 77, 499, "4c97ccf6f15b49392b3bda7fec1f601ed921746ef0b78d6fcd4c85a0424dfd66"),
    _arff("cellcycle_FUN.valid", 848, 77, 499, "8914f37522a484ce1790625e4993d89eed73ce4f6d667711c691a389e3a4f982"),
    _arff("cellcycle_FUN.test", 1281, 77, 499, "2dd7798e23375743b2e31e0236d9a6cb7a73351a777efe381946105417fd1299"),
    _arff("church_FUN.train", 1630, 27, 499, "e8bce577579698c81f180d6d34614379c6bbd91f326b7eb3704edcbea67910c2"),
    _arff("church_FUN.valid", 844, 27, 499, "9e8ae10a09ae6770ea5e09cfb5aaf8b2343a102e6de1ea9f59cc9e58f511ec84"),
    _arff("church_FUN.test", 1281, 27, 499, "ce9441f12777a3cea8d1ece41301a2e1e12477be232c984b2d13b77ad928c96e"),
    _arff("eisen_GO.train", 1055, 79, 3573, "f676731f646932e80675136a63c54fb3a65ccdf73dd5c6e4e5e8e6e37c4ccb38"),
    _arff("eisen_GO.valid", 528, 79, 3573, "2f86e74250a146c731cffbd7e1bccf4bae909cb7901d054641910bc935a50da9"),
    _arff("eisen_GO.test", 835, 79, 3573, "7553824793bf0cef4e220e26784e29b617bbd5c8346657a451384a3d61feffb2"),
    _arff("gasch2_FUN.test", 1291, 52, 499, "4a0a993d2a03fb391f49a4d282622f55b00ca59d9b2aded242ee5c69f3cedee7"),
    _arff("gasch2_FUN.train", 1639, 52, 499, "2a793028d1b3e4b686612f88be26a175933e56ed03616a611d1912d586ef4fc4"),
    _arff("gasch2_FUN.valid", 849, 52, 499, "ad1afe188bc646606d6565bb1ff0427fa3a17cf99f5ba3f09ddfab2616dded9d"),
    _arff("seq_FUN.test", 1339, 478, 499, "1336093a2b6712000f04db55cd36bc3fc0d799a0551f173f5b47a04191c29dd9"),
    _arff("seq_FUN.train", 1701, 478, 499, "619ada644b8c3e5c7d2aef0a56bf24797e4c844954ec5bc75f7b984521ba475c"),
    _arff("seq_FUN.valid", 879, 478, 499, "564effba89ad5c3a7d3992e841cf9d9165648b075815113ec31b5c16e91cd4bd"),
    _arff("spo_FUN.test", 1266, 80, 499, "18a9be63b28d636e767b5886121dee5ddc8ae5a61a05098408d1b8991419f284"),
    _arff("spo_FUN.train", 1600, 80, 499, "8049c3a620b8fcbbbe3f195ccca7dafb36372fce418d9bfe49d6ffadd4bcf6ca"),
    _arff("spo_FUN.valid", 837, 80, 499, "5ab7eaab567b80144299761abec833aa1a4a1115a347819362d06a149b43b0cf"),
    _arff("derisi_GO.test", 1272, 63, 4119, "8221ded151b87dbcb6599b686ed1db6cb8621aa99a9930358f656b3f26957f93"),
    _arff("derisi_GO.train", 1605, 63, 4119, "7e1b88f652bfe4ef52690677d6daeb31ed3c418b40cf48a3ffbd93bc6352388d"),
    _arff("derisi_GO.valid", 842, 63, 4119, "ba1d6cefd0cf9ab149206dff54726af7bff5ff166982558006634482974cf246"),
    _arff("Diatoms_test", 1054, 371, 398, "04c4ae6e90297e3da1771615f0ac2a535a0ea5bd4c0625d43052b5130e2f6a09"),
    _arff("Diatoms_train", 2065, 371, 398, "19baf9a53db0d3e636481c3b80d0f6532ddb9586f829e22c9cb326effc917e36"),
    _arff("Enron_corr_test", 660, 1001, 56, "1ae0864a6574b14a5e1b9d614d38ae66ede8c0a253774161dfdf42ebe6d49d11"),
    _arff("Enron_corr_trainvalid", 988, 1001, 56, "8265622b84c9ebe6603b64ad5ce82d78ed8709bd66793b80f14f0018d5ef51bf"),
    _arff("ImCLEF07A_Test", 1006, 80, 96, "e95c33e0bc8a23be9b093bc34268404c47f304739bd73eceda58f8cbc42a90fb"),
    _arff("ImCLEF07A_Train", 10000, 80, 96, "fe240039db5272579924897bcac6c0c38b6cb117277aa49281a2ec936b01e7c9"),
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
