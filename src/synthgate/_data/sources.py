"""Where built-in tables come from: the package, scikit-learn, the user's data folder or the web."""

from __future__ import annotations

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path

from .._errors import InputError
from .._folders import cache_folder
from .text_table import TextTable, read_text_table

_EMBEDDED = Path(__file__).parent / "embedded"
_DOWNLOAD_SECONDS = 30


@dataclass(frozen=True)
class _External:
    """`digest` is of the parsed cells, so that quoting and line ends do not matter."""

    file: str
    url: str | None
    rows: int
    digest: str


_EXTERNAL = {
    "titanic": _External(
        "titanic/titanic.csv",
        "https://www.openml.org/data/get_csv/16826755/phpMYEkMl",
        1309,
        "37a34eff0c33a771e1d90f6c031059cd79d45099b9bfebedfe2e7ce0ce10b09a",
    ),
    "social-network-ads": _External(
        "social_network_ads/Social_Network_Ads.csv",
        None,
        400,
        "f1d7b95f39d304b9f8381d374edc4842d2bf03b6b9278a3cc3a2780f494f515d",
    ),
}


def read_builtin(name: str, target: str) -> TextTable:
    if name == "iris":
        return _iris()
    if name in _EXTERNAL:
        return _read_external(_EXTERNAL[name], target)
    return read_text_table(_EMBEDDED / f"{name}.csv.gz", target)


def _iris() -> TextTable:
    from sklearn.datasets import load_iris

    iris = load_iris()
    names = [name.removesuffix(" (cm)").replace(" ", "_") for name in iris.feature_names]
    columns = dict(zip(names, iris.data.T.astype(str).tolist(), strict=True))
    columns["species"] = iris.target_names[iris.target].tolist()
    return TextTable("iris", ",", columns, list(range(1, len(iris.data) + 1)))


def _read_external(source: _External, target: str) -> TextTable:
    own_folder = os.environ.get("SYNTHGATE_DATA")
    if own_folder and (own := Path(own_folder, source.file).expanduser()).is_file():
        return _verified(own, source, target)
    downloaded = cache_folder() / "data" / source.file
    by_hand = f"Set SYNTHGATE_DATA to a folder, and put the file there as {source.file}."
    if source.url is None:
        raise InputError(f"it has no stable address, so you must supply it. {by_hand}")
    import pooch

    try:
        downloader = pooch.HTTPDownloader(timeout=_DOWNLOAD_SECONDS)
        pooch.retrieve(source.url, None, downloaded.name, downloaded.parent, downloader=downloader)
        return _verified(downloaded, source, target)
    except (OSError, InputError) as error:
        downloaded.unlink(missing_ok=True)
        cause = "it gave another table" if isinstance(error, InputError) else type(error).__name__
        raise InputError(f"downloading {source.url} failed ({cause}). {by_hand}") from None


def _verified(path: Path, source: _External, target: str) -> TextTable:
    text = read_text_table(path, target)
    if _digest(text) != source.digest:
        raise InputError(
            f"{path} is not the published table, which has {source.rows:,} rows. Replace it, or "
            "name it with path in a card of your own."
        )
    return text


def _digest(text: TextTable) -> str:
    return hashlib.sha256(json.dumps(text.columns).encode()).hexdigest()
