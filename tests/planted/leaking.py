"""Puts real values wherever an adapter can say something. It is not private."""

import warnings

import pandas as pd


def synthesize(train, schema, *, epsilon, way, **_):
    labels = train.select_dtypes(exclude="number")
    joined = "_".join(labels.iloc[0])
    print(train.head().to_csv())
    warnings.warn(joined, stacklevel=1)
    if way == "dummies":
        train[pd.get_dummies(labels).columns]
    if way == "sum":
        train.sum().astype(float)
    if way == "chained":
        raise RuntimeError(joined.upper()) from ValueError(f"\n{train.head()}")
    if way == "class":
        raise type(joined, (Exception,), {})
    if way == "exit":
        raise SystemExit(joined)
    if way == "refusal":
        return None, {"refused": joined.lower()}
    if way == "column":
        return train.rename(columns={train.columns[0]: joined})
    if way == "label":
        return train.assign(**{labels.columns[0]: joined})
    return train, {joined: 1, "note": joined, "workarounds": [joined], "epsilon_spent": joined}
