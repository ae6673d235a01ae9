"""The worker's loop. Requests and replies are files in its folder; an empty line announces each.

Where a file cannot be written, the line holds the error's number in place of a reply.
"""

from __future__ import annotations

import contextlib
import errno
import importlib
import inspect
import json
import os
import random
import re
import select
import shutil
import signal
import sys
import threading
import traceback
import types
import warnings
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from dataclasses import asdict
from functools import partial
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..tracer import CardFault
from ..tracer.importing import on_import
from . import SPECIAL
from .cuda import has_used_gpu
from .exchange import InvalidTable, count_outside_bounds, from_frame, to_frame
from .home import move_home
from .import_check import try_imports
from .importing import extend_path, loose_files, wanted_modules
from .info import reportable
from .tracebacks import MAX_TEXT, formatted, headline

if TYPE_CHECKING:
    from ..tracer.player import Setup

# Faults of the machine, which the next run should try again.
_TRANSIENT = (MemoryError, OSError, ImportError)
# PyTorch, cuBLAS and cuDNN, JAX and TensorFlow.
_OUT_OF_MEMORY = re.compile(r"out ?of ?memory|_STATUS_ALLOC_FAILED|RESOURCE_EXHAUSTED", re.I)
_GPU_FAULTS = {
    "busy or unavailable": "the GPU is busy, or in exclusive mode; set fits_per_gpu = 1",
    "ECC error": "the GPU's memory has an ECC error; have it checked",
    "_STATUS_NOT_INITIALIZED": "a CUDA library could not start; check the driver and free memory",
    "no kernel image": "this build has no kernels for the GPU; install one that has",
}
_WRITE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EIO)
_WATCH_MILLISECONDS = 500


def main() -> None:
    scratch = Path.cwd()
    requests = os.fdopen(os.dup(0))
    replies = os.fdopen(os.dup(1), "w")
    # The adapter's own prints and prompts must not touch the protocol.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    threading.Thread(target=_watch_parent, args=(requests.fileno(), scratch), daemon=True).start()
    with contextlib.suppress(BrokenPipeError):
        for _ in requests:
            print(_answer(scratch), file=replies, flush=True)
    _vanish(scratch)


def _answer(scratch: Path) -> str:
    """Serves the waiting request, and returns the line that announces the reply."""
    request = json.loads((scratch / "request.json").read_text())
    try:
        move_home(scratch)
        if request.get("only_imports"):
            reply = try_imports(partial(_load, request["adapter"]))
        else:
            reply = _fit(request, scratch) | _after_fit(request["gpu"])
        files = loose_files(scratch)
        reply["modules"] = {name: files.get(name, []) for name in wanted_modules()}
        (scratch / "reply.json").write_text(json.dumps(reply))
    except OSError as error:
        if error.errno not in _WRITE_ERRORS:
            raise
        return str(error.errno)
    return ""


def _watch_parent(requests: int, scratch: Path) -> None:
    """Ends this worker when its parent is gone.

    A parent that died while this process was starting shows only in its closed pipe.
    """
    parent, pipe = os.getppid(), select.poll()
    pipe.register(requests, select.POLLHUP)
    while os.getppid() == parent and not pipe.poll(_WATCH_MILLISECONDS):
        pass
    _vanish(scratch)


def _vanish(scratch: Path) -> None:
    shutil.rmtree(scratch, ignore_errors=True)
    os.killpg(0, signal.SIGKILL)


def _fit(request: dict[str, Any], scratch: Path) -> dict[str, Any]:
    schema = request["schema"]
    special = request["arguments"].pop(SPECIAL, {})
    with np.load(scratch / "train.npz") as stored:
        trains = list(stored["values"])
    reply: dict[str, Any] = {"status": "ok"}
    try:
        if "trace" in special:
            from ..tracer import probes

            setup = _trace_setup(request, scratch, special)
            if "replays" in special:
                return reply | {"replays": probes.replay_share(setup, special["replays"])}
            values, info, result = probes.trace(setup, trains[0])
            results, reply["trace"] = [(values, info)], asdict(result)
        else:
            results = _call_adapter(request, scratch, trains)
    except InvalidTable as error:
        return {"status": "invalid", "message": error.message, "detail": error.detail}
    except CardFault as error:
        return {"status": "crashed", "message": str(error)}
    except BaseException as error:  # sys.exit() in an adapter is a crash too
        traceback.print_exc()
        return _crash(error, request["gpu"])
    for values, info in results:
        if values is None:
            print(info["refused"])
            return {"status": "refused", "message": info["refused"][:MAX_TEXT]}
    np.savez(scratch / "synthetic.npz", values=[values for values, _ in results])
    reply["reported"] = [
        {"info": reportable(info), "outside_bounds": count_outside_bounds(values, schema)}
        for values, info in results
    ]
    return reply


def _trace_setup(request: dict[str, Any], scratch: Path, special: dict[str, Any]) -> Setup:
    from ..tracer import mailbox, player, probes, result

    order, arguments = result.Order(**special["trace"]), request["arguments"]

    def fit(train: Any, changed: Mapping[str, Any], on_load: Callable[[Any], None]) -> Any:
        given = {**arguments, **changed}
        traced = request | {"arguments": given, "seeds": [given["seed"]]}
        traced["global_seed"] = probes.global_seed(order, given["seed"])
        return _call_adapter(traced, scratch, [train], on_load)[0]

    box = mailbox.Mailbox(scratch) if "mailbox" in special else None
    return player.Setup(fit, request["schema"], order, arguments, box, special.get("slots", 1))


def _call_adapter(
    request: dict[str, Any],
    scratch: Path,
    trains: list[Any],
    on_load: Callable[[Any], None] = lambda _: None,
) -> list[tuple[Any, dict[str, Any]]]:
    """Runs the adapter. For each table it returns values, or None for a refusal, and a report."""
    schema, arguments = request["schema"], deepcopy(request["arguments"])
    with _restoring_global_state():
        _seed_globals(request.get("global_seed", request["seeds"][0]))
        synthesize = _load(request["adapter"])
        on_load(synthesize)
        pristine = [to_frame(train, schema) for train in trains]
        given = [frame.copy() for frame in pristine]
        with _only_this_process(scratch):
            if request["together"]:
                del arguments["seed"]
                seeds = list(request["seeds"])
                results = _call(synthesize, list(given), schema, {"seeds": seeds, **arguments})
            else:
                results = [_call(synthesize, given[0], schema, arguments)]
    if not all(frame.equals(pristine[index]) for index, frame in enumerate(given)):
        raise InvalidTable("it changed the table that it was given; work on train.copy()")
    if not isinstance(results, list) or len(results) != len(trains):
        raise InvalidTable(
            "its card has together = true, so it must list one result for each table"
        )
    return [_checked(result, schema, arguments["rows"]) for result in results]


def _call(
    synthesize: Callable[..., object], train: object, schema: object, arguments: dict[str, Any]
) -> object:
    """Checks the arguments first, since the text of an adapter's own TypeError is withheld."""
    try:
        inspect.signature(synthesize, follow_wrapped=False).bind(train, schema, **arguments)
    except TypeError as mismatch:
        raise CardFault(
            f"its function does not fit its card ({mismatch}). It is given a table, a schema and "
            f"{', '.join(arguments)}. Mend the function, or the card's [params], gpu or together"
        ) from None
    return synthesize(train, deepcopy(schema), **arguments)


def _checked(result: object, schema: dict[str, Any], rows: int) -> tuple[Any, dict[str, Any]]:
    frame, info = result if isinstance(result, tuple) and len(result) == 2 else (result, {})
    if not isinstance(info, dict):
        raise InvalidTable("the second thing that it returned is not a dict")
    if frame is None and isinstance(info.get("refused"), str):
        return None, info
    return from_frame(frame, schema, rows), info


def _crash(error: BaseException, gpu: str | None) -> dict[str, Any]:
    message = "it raised " + headline(error)
    exhausted = bool(_OUT_OF_MEMORY.search(f"{type(error).__name__} {error}"))
    faults = [cause for words, cause in _GPU_FAULTS.items() if gpu and words in str(error)]
    if faults:
        message = faults[0]
    elif exhausted and gpu and not isinstance(error, MemoryError):
        message = (
            f"it ran out of memory on the GPU ({gpu}); lower fits_per_gpu in its card, or use "
            "--audit-device cpu"
        )
    elif exhausted or isinstance(error, MemoryError):
        message = "it ran out of memory; lower --audit-jobs"
    return {
        "status": "crashed",
        "message": message,
        "traceback": formatted(error),
        "transient": exhausted or bool(faults) or isinstance(error, _TRANSIENT),
    }


def _after_fit(gpu: str | None) -> dict[str, str]:
    """Names the device that really ran, and leaves its memory to the fits that share it."""
    if not (gpu and has_used_gpu()):
        return {"device": "cpu"}
    if torch := sys.modules.get("torch"):
        with contextlib.suppress(RuntimeError):  # a fit that broke the context has said so
            torch.cuda.empty_cache()
    return {"device": "cuda", "gpu": gpu}


def _load(adapter: dict[str, Any]) -> Callable[..., object]:
    """Returns the adapter's function.

    A file runs afresh for each fit, so its globals start clean; its imports stay loaded.
    """
    extend_path(adapter)
    if adapter["file"]:
        module = sys.modules["synthgate_adapter"] = types.ModuleType("synthgate_adapter")
        module.__file__ = adapter["file"]
        loader = SourceFileLoader(module.__name__, adapter["file"])
        exec(loader.source_to_code(loader.get_data(loader.path), loader.path), vars(module))
    else:
        module = importlib.import_module(adapter["module"])
    function: Callable[..., object] = getattr(module, adapter["function"])
    return function


@contextlib.contextmanager
def _only_this_process(scratch: Path) -> Iterator[None]:
    """Ends any forked child that leaves the block, since it would answer requests too."""
    worker = os.getpid()
    try:
        yield
    finally:
        if os.getpid() != worker:
            # A child that ends with sys.exit() has done its own work, and meant to stop.
            ending = sys.exc_info()[1]
            if ending is None:
                (scratch / "forked").touch()
            ended_well = isinstance(ending, SystemExit) and not ending.code
            os._exit(0 if ended_well else 1)


@contextlib.contextmanager
def _restoring_global_state() -> Iterator[None]:
    folder = Path.cwd()
    variables = dict(os.environ)
    try:
        with warnings.catch_warnings(), np.errstate(**np.geterr()):
            yield
    finally:
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(variables)
        if torch := sys.modules.get("torch"):
            torch.set_default_dtype(torch.float32)
            torch.set_grad_enabled(True)


def _seed_globals(seed: int | None) -> None:
    """Seeds the global generators, or a library would pass their state on to the next fit."""
    random.seed(seed)
    np.random.seed(seed)
    if seed is None:  # such a fit starts a new process, where PyTorch is yet to be imported
        entropy = importlib.import_module("_synthgate_adapters.entropy")
        on_import("torch", entropy.seed_torch_from_system)
    elif torch := sys.modules.get("torch"):
        torch.manual_seed(seed)
