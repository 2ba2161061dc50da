import pytest

import orderwood


@pytest.mark.parametrize("count", [True, False])
def test_counting_is_advised_only_where_a_count_is_lacking(count):
    result = orderwood.screen("line", repeats=1, keep=2, count=count, ray="off")
    printed = result.text()
    assert "--keep all stores them all" in printed
    assert ("--count" in printed) == (None in result.counts()["found"].to_pylist())
