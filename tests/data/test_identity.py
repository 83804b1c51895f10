import hashlib
import struct

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from qverdict.data import duplicate_groups, fingerprint


def test_the_fingerprint_is_sha256_of_shapes_and_bytes():
    X = np.random.default_rng(0).normal(size=(300_000, 2))
    y = (X[:, 0] > 1).astype(np.int64)
    expected = hashlib.sha256(b"(300000, 2)" + X.tobytes() + b"(300000,)" + y.tobytes())
    assert fingerprint(X, y) == expected.hexdigest()
    assert fingerprint(pd.DataFrame(np.asfortranarray(X)), y == 1) == expected.hexdigest()


def test_the_fingerprint_sees_text_but_not_the_bits_of_nan():
    def of(words, number=np.nan):
        return fingerprint(pd.DataFrame({"w": words, "x": [number, 1]}), [0, 1])

    cases = [["a", "b"], ["b", "a"], ["a", "c"], ["a", None], ["a", "a"]]
    assert len({of(words) for words in cases}) == len(cases)
    [other_nan] = struct.unpack(">d", bytes.fromhex("fff8000000000001"))
    assert of(["a", "b"], other_nan) == of(["a", "b"])


NUMBERS = st.sampled_from([0.0, -0.0, 1.0, 1.0 + 2**-52, None])


@given(st.lists(st.tuples(NUMBERS, st.sampled_from(["a", "b", None]), NUMBERS), min_size=1))
def test_duplicate_groups_match_a_dictionary_of_rows(rows):
    seen = {}
    expected = [seen.setdefault(row, len(seen)) for row in rows]
    frame = pd.DataFrame(rows).astype({0: float, 1: "str", 2: float})
    assert duplicate_groups(frame).tolist() == expected


def test_both_zeros_are_one_value():
    assert duplicate_groups(np.array([[0.0], [np.nan], [-0.0], [-np.nan]])).tolist() == [0, 1, 0, 1]
