"""Keeping the best candidates without losing a kind of scene."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from osship.pairs.candidates import DENSE_SHIPS, Candidate


def apportion(total: int, weights: Sequence[float]) -> list[int]:
    """Whole shares of `total` in proportion to `weights`, by largest remainder."""
    exact = np.array(weights, float) * total / sum(weights)
    shares = np.floor(exact + 1e-9).astype(int)
    shares[np.argsort(shares - exact, kind="stable")[: total - shares.sum()]] += 1
    return shares.tolist()


def _kind(candidate: Candidate) -> tuple[str, bool]:
    """A crowded harbour competes only with other crowded harbours."""
    return candidate.scene, len(candidate.ships) >= DENSE_SHIPS


def select(candidates: Sequence[Candidate], count: int) -> list[Candidate]:
    """Each kind of scene keeps its share of the candidates, and fills it with its best.

    A second copy of a picture, and then a pair with inverted contrast, is taken only where
    nothing else would reach `count`.
    """
    if len(candidates) <= count:
        return list(candidates)
    seen: set[object] = set()
    tiers: list[list[Candidate]] = [[], [], []]
    # Shuffled, so that equal scores do not favour the first source.
    shuffled = (candidates[i] for i in np.random.default_rng(0).permutation(len(candidates)))
    for candidate in sorted(shuffled, key=lambda candidate: -candidate.score):
        tiers[2 if candidate.inverted else candidate.picture in seen].append(candidate)
        if not candidate.inverted:
            seen.add(candidate.picture)
    kinds = Counter(map(_kind, candidates))
    quotas = dict(zip(kinds, apportion(count, list(kinds.values())), strict=True))
    within, beyond = list[Candidate](), list[Candidate]()
    for candidate in tiers[0]:
        quotas[_kind(candidate)] -= 1
        (within if quotas[_kind(candidate)] >= 0 else beyond).append(candidate)
    chosen = (within + beyond + tiers[1] + tiers[2])[:count]
    return sorted(chosen, key=lambda candidate: candidate.number)
