import numpy as np
import pandas as pd
import pytest

from qverdict.data.formats import text


@pytest.fixture
def clean():
    """A small table with whole numbers, decimals, categories and a rare class."""
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "age": rng.integers(18, 50, 40).astype(float),
            "income": rng.normal(2_000, 3_000, 40).round(2),
            "city": rng.choice(["São Paulo", "Paris, FR", "Köln"], 40),
            "churn": rng.permutation(["yes"] * 12 + ["no"] * 28),
        }
    )


@pytest.fixture
def save(tmp_path):
    """Write text, bytes or a frame to a file, and return its path."""

    def write(content, name="table.csv", encoding="utf-8"):
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False, lineterminator="\n")
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return write


@pytest.fixture
def small_blocks(monkeypatch):
    """Make a file of a few kilobytes span many chunks."""
    monkeypatch.setattr(text, "PIECE_CHARACTERS", 2_000)
    monkeypatch.setattr(text, "CHARACTERS_PER_COLUMN", 1)
