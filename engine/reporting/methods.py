"""A run's methods paragraph, and the references that one may cite."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from decimal import Decimal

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
    "Clark and Radivojac 2013": "Clark WT, Radivojac P (2013). Information-theoretic evaluation of predicted "
    "ontological annotations. Bioinformatics 29(13), i53–i61. doi:10.1093/bioinformatics/btt228",
    "Zhou et al. 2019": "Zhou N, Jiang Y, Bergquist TR, et al. (2019). The CAFA challenge reports improved protein "
    "function prediction and new functional annotations for hundreds of genes through experimental screens. Genome "
    "Biology 20, 244. doi:10.1186/s13059-019-1835-8",
    "Demšar 2006": "Demšar J (2006). Statistical comparisons of classifiers over multiple data sets. Journal of "
    "Machine Learning Research 7, 1–30.",
    "Benavoli et al. 2016": "Benavoli A, Corani G, Mangili F (2016). Should we really use post-hoc tests based on "
    "mean-ranks? Journal of Machine Learning Research 17(5), 1–10.",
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


def listed(words: Iterable[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last
