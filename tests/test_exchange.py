"""Tables on their way to and from an adapter, and what its errors may show."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from synthgate.worker.exchange import InvalidTable, count_outside_bounds, from_frame, to_frame

SCHEMA = {
    "target": "code",
    "columns": {
        "age": {"kind": "numeric", "bounds": [0, 110], "integer": True},
        "code": {"kind": "categorical", "categories": ["NA", "01", "St Ives", "O'Neil\\"]},
    },
}
VALUES = np.array([[47.0, 0], [83.0, 1]])


@given(
    st.lists(st.text(max_size=3) | st.integers(2, 9) | st.booleans(), min_size=1, unique=True),
    st.booleans(),
    st.data(),
)
def test_round_trip(labels, missing, data):
    gap = st.just(np.nan) if missing else st.nothing()
    row = st.tuples(st.floats(-1e9, 1e9) | gap, st.integers(0, len(labels) - 1) | gap)
    values = np.array(data.draw(st.lists(row, min_size=1)), dtype=float)
    columns = {
        "": {"kind": "numeric", "bounds": [-1e9, 1e9], "missing": missing},
        "a'b": {"kind": "categorical", "categories": labels, "missing": missing},
    }
    schema = {"columns": columns}
    np.testing.assert_array_equal(from_frame(to_frame(values, schema), schema, len(values)), values)


def test_adapters_get_the_users_own_values_and_may_reorder_columns():
    frame = to_frame(VALUES, SCHEMA)
    assert frame.to_dict("list") == {"age": [47, 83], "code": ["NA", "01"]}
    assert frame["age"].dtype == np.int64
    returned = frame[["code", "age"]].astype({"code": "category", "age": "Int64"})
    np.testing.assert_array_equal(from_frame(returned, SCHEMA, 2), VALUES)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda frame: None, "a NoneType, not a pandas DataFrame"),
        (lambda frame: frame[:1], "1 rows, and 2 were asked for"),
        (lambda frame: frame[["age"]], "left out the column 'code'"),
        (lambda frame: frame.assign(extra=1), "3 columns, not 2"),
        (lambda frame: pd.concat([frame, frame["age"]], axis=1), "3 columns, not 2"),
        (lambda frame: frame.assign(code=["NA", 1]), "'code' has 1 labels outside the schema"),
        (lambda frame: frame.assign(code=[["NA"], "01"]), "1 labels outside the schema"),
        (lambda frame: frame.assign(age=[1, None]), "'age' has 1 missing values"),
        (lambda frame: frame.assign(age=["1", "2"]), "2 values that are not numbers"),
        (lambda frame: frame.assign(age=[1, np.inf]), "1 infinite values"),
    ],
)
def test_invalid_tables_are_named(spoil, message):
    with pytest.raises(InvalidTable, match=message):
        from_frame(spoil(to_frame(VALUES, SCHEMA)), SCHEMA, 2)


def test_rounding_is_not_out_of_bounds():
    assert count_outside_bounds(np.array([[110.00001, 0], [111, 0], [-1, 0]]), SCHEMA) == {"age": 2}
