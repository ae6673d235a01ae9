"""Built-in tables that are not embedded."""

import os
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from synthgate._cards.workspace import Workspace
from synthgate._data import sources
from synthgate._data.dataset import load_dataset
from synthgate._data.text_table import read_text_table
from synthgate._errors import InputError


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A made-up table in Titanic's place, on a loopback server."""
    file = tmp_path / "upstream.csv"
    file.write_text("age,y\n30,0\n40,1\n")
    digest = sources._digest(read_text_table(file, "y"))
    monkeypatch.delenv("SYNTHGATE_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        url = f"http://127.0.0.1:{server.server_port}/{file.name}"
        source = replace(sources._EXTERNAL["titanic"], url=url, digest=digest)
        monkeypatch.setitem(sources._EXTERNAL, "titanic", source)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield file
        server.shutdown()


def test_a_download_is_checked_by_content_and_kept(served):
    served.write_bytes(b'"age","y"\r\n30,0\r\n40,1')
    first = sources.read_builtin("titanic", "y")
    served.unlink()
    assert sources.read_builtin("titanic", "y") == first
    assert first.columns == {"age": ["30", "40"], "y": ["0", "1"]}


@pytest.mark.parametrize("content", [None, "age,y\n31,0\n40,1\n", "<html>Sign in</html>"])
def test_a_bad_download_is_dropped_and_the_message_says_where_to_put_the_file(
    served, tmp_path, content
):
    served.write_text(content) if content else served.unlink()
    with pytest.raises(InputError, match=r"SYNTHGATE_DATA .* titanic/titanic\.csv"):
        sources.read_builtin("titanic", "y")
    assert not list(tmp_path.glob("cache/**/*.csv"))


def test_a_supplied_file_is_asked_for_checked_and_never_deleted(tmp_path, monkeypatch):
    monkeypatch.setenv("SYNTHGATE_DATA", str(tmp_path))
    with pytest.raises(InputError, match="you must supply it"):
        sources.read_builtin("social-network-ads", "y")
    file = tmp_path / sources._EXTERNAL["social-network-ads"].file
    file.parent.mkdir()
    file.write_text("age,y\n30,0\n")
    with pytest.raises(InputError, match="not the published table"):
        sources.read_builtin("social-network-ads", "y")
    assert file.exists()


@pytest.mark.skipif(not os.environ.get("SYNTHGATE_DATA"), reason="SYNTHGATE_DATA is not set")
@pytest.mark.parametrize(
    ("name", "rows", "columns"),
    [
        ("titanic", 1309, "pclass survived sex age sibsp parch fare embarked"),
        ("social-network-ads", 400, "Gender Age EstimatedSalary Purchased"),
    ],
)
def test_the_published_tables_lose_their_identifying_and_leaking_columns(
    tmp_path, name, rows, columns
):
    dataset = load_dataset(name, Workspace.open(tmp_path).dataset_card(name))
    assert (len(dataset.table), list(dataset.table.schema["columns"])) == (rows, columns.split())
    assert not dataset.notes
