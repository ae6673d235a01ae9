"""Synthesizers with planted behaviour, for testing verdicts. None of them is private."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

fits_seen = []


def table(train, schema, rows, seed, *, useful):
    """Resampled real rows; unless `useful`, with labels that say nothing about them."""
    rng = np.random.default_rng(seed)
    frame = train.iloc[rng.integers(len(train), size=rows)].reset_index(drop=True)
    if not useful:
        frame[schema["target"]] = rng.permutation(frame[schema["target"]].to_numpy())
    return frame


def by_epsilon(train, schema, *, epsilon, rows, seed, low=0, high=float("inf"), **_):
    return table(train, schema, rows, seed, useful=low <= epsilon <= high)


def by_rows(train, schema, *, epsilon, rows, seed, needs, baseline_needs=0, **_):
    needed = baseline_needs if epsilon == float("inf") else needs
    return table(train, schema, rows, seed, useful=len(train) >= needed)


def by_ratio(train, schema, *, epsilon, rows, seed, needs, power=0, per_column=False, **_):
    """Needs more rows as its noise rises to `power`, and perhaps for each further column."""
    noise = 1 + 3 / epsilon
    needed = needs * noise**power * (len(train.columns) ** 3 if per_column else 1)
    frame = table(train, schema, rows, seed, useful=len(train) >= needed)
    return frame, {"noise_multiplier": noise}


def within_rows(train, schema, *, rows, seed, low, high, **_):
    return table(train, schema, rows, seed, useful=low <= len(train) <= high)


def wrong_for(train, schema, *, rows, seed, column, label, **_):
    """Swaps the two classes within one subgroup."""
    frame = table(train, schema, rows, seed, useful=True)
    target, inside = schema["target"], frame[column] == label
    classes = schema["columns"][target]["categories"]
    frame.loc[inside, target] = frame[target][inside].map(
        dict(zip(classes, classes[::-1], strict=True))
    )
    return frame


def from_few(train, schema, *, rows, seed, donors, **_):
    """Repeats a few rows, so that their chance patterns look like effects."""
    return table(train[:donors], schema, rows, seed, useful=True)


def diluted(train, schema, *, epsilon, rows, seed, kept, **_):
    """Only the share `kept` of its rows have their own class."""
    useful, useless = (table(train, schema, rows, seed, useful=each) for each in (True, False))
    useless[: round(kept * rows)] = useful[: round(kept * rows)]
    return useless, {"epsilon_spent": epsilon}


def without_class(train, schema, *, rows, seed, label, **_):
    return table(train[train[schema["target"]] != label], schema, rows, seed, useful=True)


def copying(train, schema, **_):
    return train


def by_epochs(train, schema, *, epsilon, rows, seed, epochs, needs, enough_epsilon=99, **_):
    return table(train, schema, rows, seed, useful=epochs >= needs or epsilon >= enough_epsilon)


def accounting(train, schema, *, epsilon, rows, seed, refuses=(), refuses_seed=None, **_):
    """Untrained below ε=1, and spends twice its budget at ε=1."""
    if epsilon in refuses or seed == refuses_seed:
        return None, {"refused": "planted refusal"}
    report = {"steps": int(epsilon), "epsilon_spent": 2 if epsilon == 1 else epsilon}
    return table(train, schema, rows, seed, useful=epsilon > 1), report


def declining(train, schema, *, epsilon, rows, seed, below, spends=1, dies=False, **_):
    """Raises for a small ε, as Opacus does."""
    if epsilon < below and dies:
        os.kill(os.getpid(), signal.SIGSEGV)
    if epsilon < below:
        raise ValueError("The privacy budget is too low.")
    return table(train, schema, rows, seed, useful=True), {"epsilon_spent": spends * epsilon}


def nearly_all_positive(train, schema, *, epsilon, rows, seed, **_):
    """Above ε=1 it ranks rows well, but no classifier trained on it predicts the first class."""
    frame = table(train, schema, rows, seed, useful=epsilon > 1)
    positive = schema["columns"][schema["target"]]["categories"][-1]
    frame.loc[np.random.default_rng(seed).random(rows) < 0.9, schema["target"]] = positive
    return frame


def on_odd_seeds(train, schema, *, rows, seed, **_):
    return table(train, schema, rows, seed, useful=seed % 2)


def crashing(train, schema, *, rows, seed, **_):
    if seed % 4 == 0:
        raise RuntimeError("planted crash while sampling")
    return table(train, schema, rows, seed, useful=True)


def choking(train, schema, **settings):
    """A correct histogram that raises on a gap."""
    from _synthgate_adapters.planted import histogram

    if train.isna().any(axis=None):
        raise ValueError("planted: cannot handle gaps")
    return histogram(train, schema, flaw="none", **settings)


def jittering(train, schema, *, rows, seed, **_):
    frame, rng = train.copy(), np.random.default_rng(seed)
    for name in frame.select_dtypes(float):
        frame[name] += rng.normal(0, 1e-3, rows)
    return frame


def mostly_crashing(train, schema, *, rows, seed, **_):
    if np.random.default_rng(seed).random() < 0.9:
        raise RuntimeError("planted crash")
    return table(train, schema, rows, seed, useful=True)


def leaking_once(train, schema, *, first, epsilon, **settings):
    """Only a process's first fit leaks, and a release is such a fit."""
    from _synthgate_adapters.planted import histogram

    is_first, np.planted_has_fitted = not hasattr(np, "planted_has_fitted"), True
    if is_first and first == "copy":
        return table(train, schema, settings["rows"], settings["seed"], useful=True)
    frame, _ = histogram(train, schema, flaw="none", epsilon=epsilon * (1 + is_first), **settings)
    return frame


def seeded_on_import(train, schema, *, seed, **settings):
    """Its generator moves on from fit to fit, but starts alike in every process."""
    from _synthgate_adapters.planted import histogram

    generator = vars(np).setdefault("planted_generator", np.random.default_rng(0))
    return histogram(train, schema, flaw="none", seed=int(generator.integers(99999)), **settings)


def uniform(train, schema, *, rows, seed, **_):
    """Ignores the rows, so it is perfectly private with no noise at all."""
    rng = np.random.default_rng(seed)
    columns = schema["columns"].items()
    return type(train)(
        {name: rng.choice(c.get("categories") or c["bounds"], rows) for name, c in columns}
    )


def reporting(train, schema, *, epsilon, rows, seed, shares, low=0, **_):
    """Reports each key of `shares` as that share of ε."""
    frame = table(train, schema, rows, seed, useful=epsilon >= low)
    return frame, {key: share * epsilon for key, share in shares.items()}


def whole_batches(train, schema, *, rows, seed, batch, **_):
    """Copies its input, once that fills a batch. Until then its output is random."""
    if steps := len(train) // batch:
        return table(train, schema, rows, seed, useful=True), {"steps": steps, "epsilon_spent": 0}
    rng, columns = np.random.default_rng(seed), {}
    for name, column in schema["columns"].items():
        values = column.get("categories") or column["bounds"]
        columns[name] = rng.choice(values, rows, p=rng.dirichlet(np.ones(len(values))))
    return type(train)(columns), {"steps": 0, "epsilon_spent": 0}


def faulty(train, schema, *, rows, seed, fault, marker=None, escapes=False, **_):
    frame = table(train, schema, rows, seed, useful=True)
    if fault == "extra row":
        return table(train, schema, rows + 1, seed, useful=True)
    if fault == "out of bounds":
        for name, column in schema["columns"].items():
            if column["kind"] == "numeric":
                frame[name] = frame[name] * 2 + column["bounds"][1]
    if fault == "quotes a row":
        print(train.to_csv())
        raise ValueError(f"cannot use {train.iloc[0].tolist()} in\n{train.head()}")
    if fault == "changes its input":
        train.iloc[0, 0] += 1
    if fault == "returns gaps":
        frame.iloc[0, 0] = np.nan
    if fault == "invents a label":
        frame[schema["target"]] = "invented"
    if fault == "returns an array":
        return frame.to_numpy()
    if fault == "forks" and (child := os.fork()):
        os.waitpid(child, 0)
    if fault == "floods":
        while True:
            print("x" * 100_000)
    if fault == "eats memory":
        hoard = [np.ones(10**7) for _ in range(10)]
        time.sleep(len(hoard) * 10)
    if fault == "exits":
        sys.exit(0)
    if fault == "segfaults":
        os.kill(os.getpid(), signal.SIGSEGV)
    if fault == "hangs":
        child = subprocess.Popen(
            [sys.executable, "-c", "import time; time.sleep(120)"], start_new_session=escapes
        )
        Path(marker, f"{os.getpid()}-{child.pid}").touch()
        time.sleep(120)
    return frame


def logging_calls(train, schema, *, rows, seed, **_):
    with open(os.environ["PLANTED_CALLS"], "a") as log:
        print(seed, file=log)
    time.sleep(0.03)
    return table(train, schema, rows, seed, useful=True)


def waiting(train, schema, *, rows, seed, folder, **_):
    """Says that it has begun, and goes on once the file `go` exists."""
    Path(folder, f"began-{seed}-{os.getpid()}-{os.getppid()}").touch()
    while not Path(folder, "go").exists():
        time.sleep(0.02)
    return table(train, schema, rows, seed, useful=True)


def on_planted_gpu(train, schema, *, rows, seed, device, opens=True, error=None, meets=None, **_):
    """Reports when it ran and on which GPU. With `meets`, it waits for that many to have begun."""
    began = time.time()
    if opens and device == "cuda":
        ctypes.CDLL("libcuda.so.1").cuDevicePrimaryCtxRetain(None, 0)
    if error:
        raise RuntimeError(error)
    if meets:
        folder, count = Path(meets[0]), meets[1]
        (folder / str(seed)).touch()
        while len(list(folder.iterdir())) < count:
            time.sleep(0.02)
    time.sleep(0.1)
    gpu = int(os.environ["CUDA_VISIBLE_DEVICES"] or -1)
    frame = table(train, schema, rows, seed, useful=True)
    return frame, {"gpu": gpu, "began": began, "ended": time.time()}


def observing(train, schema, *, rows, seed, **_):
    """Reports the state that it finds, then spoils it."""
    fits_seen.append(seed)
    found = {
        "pid": os.getpid(),
        "fits_seen": len(fits_seen),
        "variable_set": "PLANTED" in os.environ,
        "draw": np.random.random(),
        "threads": int(os.environ["OMP_NUM_THREADS"]),
        "imported_synthgate": "synthgate" in sys.modules,
        "rows_smuggled": train.to_numpy().tolist(),
    }
    os.environ["PLANTED"] = "1"
    np.random.seed(0)
    return table(train, schema, rows, seed, useful=True), found


def together_on_planted_gpu(trains, schema, *, seeds, fits_at_most=99, spoilt=None, **settings):
    """Reports the seed that each table came with, and how many came in one call."""
    if len(trains) > fits_at_most:
        raise RuntimeError("CUDA out of memory")
    if spoilt in seeds:
        raise ValueError("spoilt")
    return [
        (
            on_planted_gpu(train, schema, seed=seed, **settings)[0],
            {"steps": seed, "in_call": len(seeds)},
        )
        for train, seed in zip(trains, seeds, strict=True)
    ]
