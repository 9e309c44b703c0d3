import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tlsync.precision import agree, as_float32, is_finer

curves = st.lists(st.floats(1e-6, 1e4), min_size=1, max_size=60).map(np.array)


@given(curves, st.sampled_from([".4f", ".2f", ".4g", ".3e"]))
def test_a_printed_curve_agrees_with_its_origin_and_with_its_float32(values, form):
    printed = np.array([float(format(value, form)) for value in values])
    assert agree(printed, values).all()
    assert agree(printed, as_float32(values)).all()
    assert agree(as_float32(values), values).all()
    assert not is_finer(as_float32(printed), printed)


def test_a_last_digit_apart_is_a_difference():
    assert agree(np.array([2.9946, 0.31]), np.array([2.9946, 0.3101])).tolist() == [True, False]
    assert agree(np.array([np.nan, np.inf]), np.array([np.nan, 1.0])).tolist() == [True, False]
