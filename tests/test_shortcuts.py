"""A trace reuses a result only where nothing that it rests on can have changed."""

import sys
from itertools import count
from types import SimpleNamespace

import numpy as np
import opacus
import pytest
from opacus.accountants import prv, utils
from opacus.accountants.analysis import rdp

from synthgate.tracer import shortcuts
from synthgate.tracer.draws import keyed_generator
from synthgate.tracer.hooks import for_opendp
from synthgate.tracer.shortcuts import once_for, retrying_scales


def test_equal_inputs_share_a_result_and_others_do_not():
    compute, counts = count().__next__, np.arange(5.0)
    first = once_for((counts, "ward"), compute)
    assert once_for((counts.copy(), "ward"), compute) == first
    assert once_for((np.nextafter(counts, 9), "ward"), compute) != first


def reads_the_rows():
    pass


def test_inputs_that_hold_other_code_are_never_taken_as_equal():
    compute = count().__next__
    for code in (reads_the_rows, lambda: None, SimpleNamespace()):
        assert once_for([code], compute) != once_for([code], compute)


def test_an_earlier_scale_is_kept_only_while_it_is_the_least_that_fits():
    searches = []

    def search(make_chain, d_in, d_out, **_):
        searches.append(d_in)
        return d_in / d_out

    def make_chain(scale):
        return SimpleNamespace(check=lambda d_in, d_out: scale >= d_in / d_out)

    searched = retrying_scales(search)
    scales = [searched(make_chain, d_in, 0.5, T=float) for d_in in (2, 2, 1, 3, 1)]
    assert scales == [4, 4, 2, 6, 2]
    assert searches == [2, 1, 3]


@pytest.mark.parametrize("accountant", ["rdp", "prv"])
@pytest.mark.filterwarnings("ignore")  # Opacus warns of its own numerics
def test_opacus_calibrates_the_same_noise(monkeypatch, accountant):
    def multipliers():
        usual = {"target_epsilon": 8, "target_delta": 1e-3, "epsilon_tolerance": 1}
        return [
            utils.get_noise_multiplier(sample_rate=rate, steps=9, accountant=accountant, **usual)
            for rate in (0.1, 0.3, 0.1)
        ]

    assert opacus.__version__ == shortcuts.OPACUS
    expected, get_epsilon = multipliers(), prv.PRVAccountant.get_epsilon
    monkeypatch.setattr(rdp, "compute_rdp", shortcuts.remembering(rdp.compute_rdp))
    monkeypatch.setattr(
        prv.PRVAccountant, "get_epsilon", shortcuts.remembering_accounts(get_epsilon)
    )
    assert multipliers() == expected


class PjitFunction:
    """Stands for what `jax.jit` returns, which can be pickled only by its name."""

    def __init__(self, module):
        self.__module__, self.__qualname__ = module, "oracle"

    def __reduce__(self):
        raise TypeError


@pytest.mark.parametrize(("module", "is_reused"), [("mbi", True), ("theirs", False)])
def test_a_compiled_function_counts_as_its_librarys_own_code(monkeypatch, module, is_reused):
    compute, oracle = count().__next__, PjitFunction(module)
    monkeypatch.setitem(sys.modules, module, SimpleNamespace(oracle=oracle))
    assert (once_for([oracle], compute) == once_for([oracle], compute)) == is_reused
    impostor = PjitFunction(module)
    assert once_for([impostor], compute) != once_for([impostor], compute)


@pytest.mark.parametrize(("kind", "scale"), [("laplace", 0.7), ("gaussian", 0.6), ("gaussian", 3)])
def test_the_keyed_noise_in_place_of_opendps_has_its_distribution(kind, scale):
    counts = np.full(100_000, 50)
    drawn = for_opendp._keyed(keyed_generator(1), kind, scale, counts, counts) - counts
    steps = np.arange(-50, 51)
    odds = np.exp(-abs(steps) / scale if kind == "laplace" else -((steps / scale) ** 2) / 2)
    shares = np.bincount(drawn + 50, minlength=101) / len(counts)
    assert shares == pytest.approx(odds / odds.sum(), abs=0.007)
