"""The store's keys, and warm workers."""

import json
import stat
import sys
from contextlib import closing

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from synthgate import Verdict, claims
from synthgate.engine.sites import LocalSite

ONE_POINT = {"claim": claims.viable_at_ratio, "ratio": 10}


def fits(finding):
    return [trial for trial in finding.details["trials"] if trial["role"] != "real"]


def append(path, text):
    path.write_text(path.read_text() + text)


@pytest.mark.no_reuse
def test_only_a_change_to_the_fit_refits(project, tmp_path, monkeypatch):
    folder = project.root / "synthesizers"
    site = tmp_path / "site"
    site.mkdir()
    monkeypatch.setenv("PYTHONPATH", str(site))
    (site / "editable.py").write_text("")
    (folder / "helper.py").write_text("import editable\nif False:\n    import library\n")
    append(folder / "planted.py", "\nimport helper\n")
    project.plant("mine", "by_epsilon")

    def install_a_package():
        (site / "library-2.0.dist-info").mkdir()
        (site / "library-2.0.dist-info" / "METADATA").write_text("Name: library\nVersion: 2.0\n")

    def reinstall_it_from_a_folder(content):
        (site / "library-2.0.dist-info" / "direct_url.json").write_text('{"dir_info": {}}')
        (site / "library-2.0.dist-info" / "RECORD").write_text(f"library.py,sha256={content},1")

    changes = [
        lambda: None,
        lambda: project.plant("mine", "by_epsilon", low=0.01),
        lambda: append(folder / "planted.py", "# edited\n"),
        lambda: append(folder / "helper.py", "# edited\n"),
        lambda: append(site / "editable.py", "# edited\n"),
        lambda: append(project.root / "fixtures" / "clinic.csv", "0.5,0.5,Quince,cured\n"),
        install_a_package,
        lambda: reinstall_it_from_a_folder("one"),
        lambda: reinstall_it_from_a_folder("another"),
    ]
    for change in changes:
        change()
        finding = project.judge("mine", **ONE_POINT)
        assert project.fits == len(fits(finding)) == 5

    append(folder / "example.py", "# another adapter\n")
    assert project.judge("mine", **ONE_POINT, min_signal=1.5).verdict is Verdict.FAIL
    assert project.fits == 0


@pytest.mark.empty_store
def test_damaged_records_are_recomputed_and_the_store_is_private(project, tmp_path):
    project.plant("mine", "by_epsilon")
    before = project.judge("mine", **ONE_POINT)
    store = tmp_path / "cache" / "trials-v1"
    assert stat.S_IMODE(store.stat().st_mode) == 0o700
    first, second, *_ = sorted(store.glob("fits/*/*.json"))
    first.write_text(first.read_text()[:40])
    second.with_suffix(".npz").write_bytes(b"PK broken")
    for path in store.glob("scores/*/*.json"):
        stored = json.loads(path.read_text())
        stored["record"]["auc"] = 0.5
        path.write_text(json.dumps(stored))

    after = project.judge("mine", **ONE_POINT)

    assert project.fits == 2
    assert after.summary == before.summary


def test_workers_stay_warm_and_each_fit_starts_clean(project, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    project.jobs = 2
    project.plant("observer", "observing")
    project.make_public()  # or the adapter's numbers are withheld

    found = [trial["info"] for trial in fits(project.judge("observer", **ONE_POINT))]

    assert len({info["pid"] for info in found}) <= 2 < len(found)
    assert len({info["draw"] for info in found}) == len(found)
    for info in found:
        assert (info["fits_seen"], info["variable_set"], info["threads"]) == (1, False, 1)
        assert not info["imported_synthgate"]
        assert "rows_smuggled" not in info


def test_scoring_keeps_to_one_thread_until_its_site_closes():
    def threads():
        pools = threadpool_info()
        return {pool["num_threads"] for pool in pools if pool["user_api"] == "blas"}

    with threadpool_limits(2):
        with closing(LocalSite(2, 60, None, 1 << 30)):
            assert threads() == {1}
        assert threads() == {2}


def test_an_adapter_that_edits_itself_stores_nothing(project, tmp_path):
    project.write(
        "synthesizers/restless.py",
        "def synthesize(train, schema, **_):\n"
        "    with open(__file__, 'a') as own:\n"
        "        own.write('#')\n"
        "    return train\n",
    )
    project.write("synthesizers/restless.toml", 'adapter = "restless.py"')

    assert "source changed" in project.judge("restless", **ONE_POINT).summary
    assert not list(tmp_path.glob("cache/*/fits/*/*.json"))


def test_a_module_adapter_runs_in_a_named_interpreter(project):
    card = f'adapter = "planted:by_epsilon"\npython = "{sys.executable}"\nrequires = ["numpy>=1"]'
    project.write("synthesizers/module.toml", card)
    assert project.judge("module", **ONE_POINT).verdict is Verdict.PASS


@pytest.mark.parametrize(
    ("fault", "verdict", "message"),
    [
        ("none", Verdict.PASS, "keeps the contract"),
        ("extra row", Verdict.FAIL, "were asked for"),
        ("out of bounds", Verdict.FAIL, "values out of bounds"),
        ("exits", Verdict.ERROR, "SystemExit"),
    ],
)
def test_contract(project, fault, verdict, message):
    project.plant("faulty", "faulty", fault=fault)
    for _ in range(2):
        finding = project.judge("faulty", claims.contract)
        assert finding.verdict is verdict
        assert message in finding.summary
        assert [check.verdict for check in finding.checks] == [verdict] * (fault != "exits")
    assert project.fits == 0


@pytest.mark.parametrize(("epsilon", "new_fits"), [(0.95, 4), (2, 5)])
def test_the_contract_shares_a_scored_fit_at_the_policys_epsilon(project, epsilon, new_fits):
    project.plant("faulty", "faulty", fault="none")
    project.judge("faulty", claims.no_copied_rows, epsilon=epsilon)
    assert project.judge("faulty", claims.contract, epsilon=epsilon).measures["tables"] == 5
    assert project.fits == new_fits


def test_a_parameter_that_the_adapter_lacks_is_named_and_refutes_nothing(project):
    adapter = "def synthesize(train, schema, *, epsilon, delta, rows, seed, bins=8): ..."
    project.write("synthesizers/typo.py", adapter)
    project.write("synthesizers/typo.toml", 'adapter = "typo.py"\nparams.binz = 4')
    finding = project.judge("typo", claims.contract)
    assert finding.verdict is Verdict.ERROR
    assert "unexpected keyword argument 'binz'" in finding.summary
