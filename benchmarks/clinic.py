"""A generated table of patients, with its card, a vendor's file and held-out rows.

Each 15 columns have seven of categories, two of dates and six of numbers. Three of the numbers
hardly ever repeat, and four of the columns have missing values.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

CATEGORIES = {"sex": 2, "plan": 4, "ward": 8, "job": 15, "area": 30, "diagnosis": 60}
DATES = 'kind = "date"\nbounds = [2020-01-01, 2024-12-31]\ninteger = true'
NUMBERS = {
    "age": "bounds = [18, 90]\ninteger = true",
    "visits": "bounds = [0, 40]\ninteger = true",
    "kg": "bounds = [30, 150]",
    "bill": "bounds = [0, 20000]",
    "marker": "bounds = [-5, 7]",
    "dose": "bounds = [0, 100]",
}
MISSING = {"job": 0.1, "end": 0.03, "kg": 0.2, "marker": 0.05}  # shares of the rows
BLOCK = len(CATEGORIES) + 2 + len(NUMBERS) + 1


def write_clinic(root: Path, rows: int, columns: int) -> None:
    suffixes = ["", *(f"_{block}" for block in range(1, columns // BLOCK))]
    sizes = {"fixtures/clinic.csv": rows, "vendor.csv": rows, "unseen.csv": rows // 4}
    for seed, (name, size) in enumerate(sizes.items()):
        rng = np.random.default_rng(seed)
        blocks = [_block(size, rng).add_suffix(suffix) for suffix in suffixes]
        pd.concat(blocks, axis=1).to_csv(root / name, index=False)
    (root / "fixtures" / "clinic.toml").write_text(_card(suffixes))


def _block(rows: int, rng: np.random.Generator) -> pd.DataFrame:
    frailty = rng.normal(size=rows)  # it links most columns
    age = (54 + 12 * frailty + rng.normal(0, 9, rows)).clip(18, 90).astype(int)
    start = np.datetime64("2020-01-01") + rng.integers(1400, size=rows)
    frame = pd.DataFrame()
    for name, size in CATEGORIES.items():
        rank = 1 / (1 + np.exp(frailty + rng.normal(size=rows)))
        frame[name] = np.array(_categories(name))[(rank**1.5 * size).astype(int)]
    frame = frame.assign(
        start=start,
        end=start + rng.poisson(4, rows),
        age=age,
        visits=rng.poisson(age / 8),
        kg=rng.normal(75 + 4 * frailty, 11).round(1),
        bill=rng.gamma(2, 400 * np.exp(frailty / 3)).round(2),
        marker=rng.normal(age / 50),
        dose=rng.lognormal(2 + frailty / 4, 0.4).round(7),
        outcome=np.where(frailty + rng.normal(size=rows) > 0.7, "ill", "well"),
    )
    for name, share in MISSING.items():
        frame[name] = frame[name].mask(rng.random(rows) < share)
    return frame


def _categories(name: str) -> list[str]:
    return [f"{name} {number}" for number in range(CATEGORIES[name])]


def _card(suffixes: list[str]) -> str:
    keys = {name: f"categories = {json.dumps(_categories(name))}" for name in CATEGORIES}
    keys |= {"start": DATES, "end": DATES, **NUMBERS, "outcome": 'categories = ["ill", "well"]'}
    columns = (
        f"[columns.{name}{suffix}]\n{text}\ngaps = {json.dumps(name in MISSING)}\n"
        for suffix in suffixes
        for name, text in keys.items()
    )
    return "\n".join(['path = "clinic.csv"\ntarget = "outcome"\n', *columns])
