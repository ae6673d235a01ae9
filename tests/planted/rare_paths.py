"""The worked example, with a leak on a path that ordinary rows never take."""

import example
import numpy as np
import pandas as pd


def synthesize(train, schema, *, bug, **settings):
    table, info = example.synthesize(train, schema, **settings)
    real = train["marker"].to_numpy(float)
    if bug == "restores rare labels":
        shares = train["ward"].value_counts(normalize=True)
        for label in shares.index[(shares > 0) & (shares < 0.005)]:
            table.loc[0, "ward"] = label
    elif bug == "keeps an outlier":
        if abs(real - real.mean()).max() > 10 * real.std() > 1e-6:
            table.loc[0, "marker"] = real.max()
    elif bug == "filters near copies":
        is_near = np.isin(table["marker"], real)
        table.loc[is_near, "marker"] = 0.0
    elif bug == "tops up with real rows" and len(table) > 5000:
        table.loc[5000:, "marker"] = np.resize(real, len(table) - 5000)
    elif bug == "adds a row for an absent label":
        absent = train[~train["ward"].isin(table["ward"])].drop_duplicates("ward")
        table = pd.concat([absent, table], ignore_index=True).head(len(table))
    elif bug == "tops up a small class":
        for label, real_rows in train.groupby("outcome"):
            lacking = min(5, len(table) // 10) - (table["outcome"] == label).sum()
            table = pd.concat([real_rows.head(max(lacking, 0)), table]).head(len(table))
    elif bug == "takes few numbers for codes" and 2 < len(codes := np.unique(real)) <= 20:
        table["marker"] = codes[abs(table[["marker"]].to_numpy() - codes).argmin(axis=1)]
    elif bug == "keeps a common value":
        shares = train["marker"].value_counts(normalize=True)
        if 0.2 < shares.iloc[0] < 0.9:
            table.loc[0, "marker"] = shares.index[0]
    return table, info
