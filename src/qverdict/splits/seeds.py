"""Seeds derived from names, not drawn in sequence, so that adding to a study moves no number."""

import hashlib
import json
from dataclasses import dataclass, replace
from typing import Self


def derive(*parts: int | str) -> int:
    """A 31-bit seed, which every library accepts."""
    return int.from_bytes(hashlib.sha256(json.dumps(parts).encode()).digest()[:4]) >> 1


@dataclass(frozen=True)
class Seeds:
    split_seed: int
    inner_seed: int
    smote_seed: int
    init_seed: int
    batch_seed: int

    @classmethod
    def of_fold(cls, random_state: int, dataset: str, fold: int, n_splits: int) -> Self:
        return cls(
            derive(random_state, dataset, "split", fold // n_splits),
            *(
                derive(random_state, dataset, use, fold)
                for use in ("inner", "smote", "init", "batch")
            ),
        )

    def for_seed(self, seed_index: int) -> Self:
        """The seeds of a fold's `seed_index`-th initialisation."""
        return replace(self, init_seed=derive(self.init_seed, seed_index)) if seed_index else self
