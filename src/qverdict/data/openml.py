"""OpenML's sets, as their ARFF files and metadata say.

scikit-learn's loader hides flagged attributes and cuts rows at a quoted "%", so only its cache is
shared: what either has downloaded serves both.
"""

import gzip
import hashlib
import json
from dataclasses import replace
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote, urlparse
from urllib.request import urlopen

from qverdict.data.formats.arff import open_arff
from qverdict.data.formats.raw import RawTable, ReadOptions, reading
from qverdict.data.formats.text import TextFile
from qverdict.errors import InputError

_API = "https://www.openml.org/api/v1/json/data"
_PATIENCE_S = 60
_FLAGS = {"is_ignore": "OpenML says to ignore it", "is_row_identifier": "an identifier"}


def open_openml(identifier: int | str, options: ReadOptions) -> RawTable:
    """A set by its number, or the oldest active one of this name."""
    label, number = f"OpenML set {identifier}", str(identifier)
    try:
        if not number.isdecimal():
            found = _ask(f"list/data_name/{quote(number.lower(), safe='')}/limit/2/status/active/")
            number = found["data"]["dataset"][0]["did"]
        about = _ask(number)["data_set_description"]
        features = _ask(f"features/{number}")["data_features"]["feature"]
        file = _fetched(about["url"], about["md5_checksum"])
    except (OSError, ValueError, LookupError, HTTPException) as error:
        raise InputError(
            f"{options.named('openml')}: {label} could not be fetched ({error}).\n"
            "Check the number and the connection, or save the table and give its path."
        ) from error
    with reading(label, options):
        raw = open_arff(TextFile(file, options))
    targets = [feature["name"] for feature in features if feature["is_target"] == "true"]
    flagged = {
        f["name"]: why for flag, why in _FLAGS.items() for f in features if f[flag] == "true"
    }
    return replace(
        raw,
        label=label,
        excluded=raw.excluded | flagged,
        target=targets[0] if len(targets) == 1 else None,
        credit=f"OpenML set {about['id']}, {about['name']}",
    )


def _ask(question: str) -> Any:
    file = _fetched(f"{_API}/{question}")
    try:
        return json.loads(gzip.decompress(file.read_bytes()))
    except ValueError:  # such as a proxy's login page, which must not stay in the cache
        file.unlink()
        raise


def _fetched(url: str, checksum: str | None = None) -> Path:
    from sklearn.datasets import get_data_home  # slow to import, and seldom needed

    file = Path(get_data_home(), "openml", "openml.org", f"{urlparse(url).path.lstrip('/')}.gz")
    if file.exists():
        return file
    file.parent.mkdir(parents=True, exist_ok=True)
    digest = hashlib.md5(usedforsecurity=False)
    with TemporaryDirectory(dir=file.parent) as folder:
        scratch = Path(folder, "download")
        with urlopen(url, timeout=_PATIENCE_S) as answer, gzip.open(scratch, "wb", 1) as packed:
            while data := answer.read(1 << 20):
                digest.update(data)
                packed.write(data)
        if checksum not in (None, digest.hexdigest()):
            raise ValueError("the download does not match its checksum")
        scratch.replace(file)
    return file
