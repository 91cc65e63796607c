"""The terms of a text: its words, its pairs of words, and the 3- and 4-letter pieces of each word.

Pieces match across misspellings and word endings, and work for scripts that have no spaces. A term is known only by
its hash, which snapshots store, so nothing here may change the hash of a text.
"""

import re
import unicodedata

import numpy as np

from reference.core.arrays import Cells, Ints, compiled
from reference.core.limits import MAX_TEXT_LENGTH

_WORD = re.compile(r"\w+|[^\w\s]")  # a punctuation mark or an emoji is a word of its own
_SPACE = ord(" ")
_PIECE, _WORDS = 0, 1  # the last bit of a hash


def term_hashes(texts: Cells) -> tuple[Ints, Ints]:
    """The hashes of all the texts' terms, and edges: text i has hashes[edges[i]:edges[i + 1]].

    >>> hashes, edges = term_hashes(np.array(["Lost  CARD", "lost card", None]))
    >>> edges.tolist(), bool((hashes[:17] == hashes[17:]).all())
    ([0, 17, 34, 34], True)
    """
    spaced = [f" {' '.join(_words(text))} " if text else "" for text in texts.tolist()]
    letters = np.frombuffer("".join(spaced).encode("utf-32-le", "replace"), np.uint32)
    hashes, edges = np.empty(2 * len(letters), np.uint32), np.zeros(len(texts) + 1, np.int64)
    _hash_terms(letters, np.cumsum([0, *map(len, spaced)]), hashes, edges)
    return hashes[: edges[-1]], edges


def is_whole_words(hashes: Ints) -> Ints:
    """1 for a word or a pair of words, and 0 for a piece."""
    return hashes & _WORDS


def _words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", text[:MAX_TEXT_LENGTH]).casefold())


@compiled
def _hash(letters: Ints, start: int, stop: int, kind: int) -> int:
    """32-bit FNV-1a over code points, with the kind as its last bit."""
    value = 2166136261
    for at in range(start, stop):
        value = ((value ^ int(letters[at])) * 16777619) & 0xFFFFFFFF
    return ((value ^ (value >> 16)) << 1 | kind) & 0xFFFFFFFF


@compiled
def _hash_terms(letters: Ints, bounds: Ints, hashes: Ints, edges: Ints) -> None:
    """Every word has a space on each side, which its pieces include. There are under two terms for each letter."""
    count = 0
    for text in range(len(bounds) - 1):
        previous, before = -1, bounds[text]  # the spaces before the last word and before this one
        for after in range(before + 1, bounds[text + 1]):
            if letters[after] != _SPACE:
                continue
            for start in (before, previous):
                if start >= 0:
                    hashes[count], count = _hash(letters, start + 1, after, _WORDS), count + 1
            for size in (3, 4):
                for start in range(before, after + 2 - size):
                    hashes[count], count = _hash(letters, start, start + size, _PIECE), count + 1
            previous, before = before, after
        edges[text + 1] = count
