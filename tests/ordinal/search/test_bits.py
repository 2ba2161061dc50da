import numpy as np
import pytest

from orderwood.errors import InputError
from orderwood.ordinal.search import bits as search_bits
from orderwood.ordinal.search.bits import MIXED, PASSES, class_bits
from orderwood.ordinal.search.settings import needed
from support.cascades import nearest_centre_table


def flags(words, count):
    return np.unpackbits(words.view(np.uint8), count=count, bitorder="little").astype(bool)


@pytest.mark.parametrize(("classes", "repeats", "threshold"), [(3, 1, 0), (14, 3, 0.5), (18, 2, 0.8)])
def test_regrouping_by_class_keeps_every_prediction_that_can_matter(classes, repeats, threshold):
    random = np.random.default_rng(classes)
    sizes = random.choice([1, 7, 32, 64, 90], classes)
    table = nearest_centre_table(random.normal(size=(classes, 2)) * 3, sizes, repeats, 0.3, external=[1])
    bits = class_bits(table, threshold)
    for a, earlier in enumerate(table.screened):
        for b, later in enumerate(table.screened):
            if a == b:
                continue
            passes, mixed = (flags(bits.edges[a, b, kind], classes - 1) for kind in (PASSES, MIXED))
            for c, label in enumerate(table.screened):
                on = table.flows_on(earlier, later)[:, table.labels == label].ravel()
                need = needed(threshold, len(on))
                assert passes[c] == (on.sum() >= need and c not in (a, b))
                assert mixed[c] == (on.any() and not on.all() and max(on.sum(), (~on).sum()) >= need)
                if mixed[c]:
                    assert (flags(bits.words[bits.cell[bits.pair[a, b], c] :], len(on)) == (on ^ (a > b))).all()


def test_a_class_too_large_for_exact_comparison_is_refused(monkeypatch):
    monkeypatch.setattr(search_bits, "MAX_PREDICTIONS", 20)
    with pytest.raises(InputError, match="'c001' has 22 predictions"):
        class_bits(nearest_centre_table([0, 1], [10, 11], repeats=2), 0.5)
