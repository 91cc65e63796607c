"""Free text as numbers: TF-IDF weights of its terms, and a short vector that sums them up.

The vector is latent semantic analysis (Deerwester et al., 1990): the weights along their main directions.
"""

import re
import unicodedata
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from reference.core.arrays import Cells, Floats, Ints, compiled, unit_length
from reference.core.limits import MAX_TEXT_LENGTH

# The terms of a text: its words, its pairs of words, and the 3- and 4-letter pieces of each word.
#
# Pieces match across misspellings and word endings, and work for scripts that have no spaces. A term is known only by
# its hash, which snapshots store, so nothing here may change the hash of a text.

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


Terms: TypeAlias = Any  # a SciPy CSR array, with a row for each record and a column for each known term
DIRECTIONS = 128
_MOST_TERMS = 32_768
_MOST_LETTERS = 8_000_000  # of the texts that are fitted on, which bounds time and memory
_WORD_WEIGHT = 2.0  # a text has about four pieces for each word or pair, and this gives both kinds an equal say


@dataclass(frozen=True)
class Vocabulary:
    hashes: Ints  # of the known terms, sorted
    rarities: Floats  # each term's inverse document frequency; the last is that of any unknown term
    directions: Floats  # (terms, at most DIRECTIONS)

    @classmethod
    def fit(cls, texts: Cells, seed: int) -> "Vocabulary":
        from sklearn.utils.extmath import randomized_svd

        texts = _within_letters(texts[np.random.default_rng(seed).permutation(len(texts))])
        hashes, edges = term_hashes(texts)
        text_of = np.repeat(np.arange(len(texts), dtype=np.uint64), np.diff(edges))
        once_a_text = np.unique(text_of << np.uint64(32) | hashes).astype(np.uint32)
        seen, counts = np.unique(once_a_text, return_counts=True)
        common = np.argsort(-counts, kind="stable")[:_MOST_TERMS]
        kept = np.sort(common[counts[common] > 1])  # a term of one text says nothing about another
        rarities = 1 + np.log((1 + len(texts)) / (1 + np.append(counts[kept], 0)))
        directions = np.empty((len(kept), 0), np.float32)
        if len(kept):
            terms, _ = cls(seen[kept], rarities, directions).terms(texts)
            _, strengths, found = randomized_svd(terms, min(DIRECTIONS, *terms.shape), n_iter=3, random_state=seed)
            directions = np.ascontiguousarray(found[strengths > 1e-3 * strengths[0]].T, np.float32)
        return cls(seen[kept], rarities, directions)

    @property
    def width(self) -> int:
        return int(self.directions.shape[1]) + 1

    def terms(self, texts: Cells) -> tuple[Terms, Floats]:
        """The weights of each text's known terms, and the share of its squared length that unknown terms have."""
        from scipy.sparse import csr_array

        hashes, edges = term_hashes(texts)
        size = len(self.hashes)
        places = np.searchsorted(self.hashes, hashes)
        known = np.append(self.hashes, 0)[places] == hashes
        known &= places < size
        text_of = np.repeat(np.arange(len(texts)), np.diff(edges))
        counts = csr_array((np.ones(known.sum()), (text_of[known], places[known])), shape=(len(texts), size))
        columns, rows = counts.indices, np.repeat(np.arange(len(texts)), np.diff(counts.indptr))
        weights = (1 + np.log(counts.data)) * self.rarities[columns] * _kind_weights(self.hashes[columns])
        strange = np.bincount(text_of[~known], (self.rarities[-1] * _kind_weights(hashes[~known])) ** 2, len(texts))
        squares = np.maximum(np.bincount(rows, weights**2, len(texts)) + strange, 1e-100)
        scaled = (weights / np.sqrt(squares)[rows]).astype(np.float32)
        return csr_array((scaled, columns, counts.indptr), shape=counts.shape), strange / squares

    def encode(self, texts: Cells) -> tuple[Floats, Terms]:
        """Vectors of length 1, NaN for a missing text, and the terms.

        A vector's last number stands for the unknown terms, so a text in another language is far from every row.
        """
        terms, unknown = self.terms(texts)
        strangeness = unknown**2  # small for the few unknown terms that every text has
        known = unit_length((terms @ self.directions).astype(np.float64)) * np.sqrt(1 - strangeness**2)[:, None]
        vectors = np.column_stack([known, strangeness])
        vectors[~texts.astype(bool)] = np.nan
        return vectors, terms


def _within_letters(texts: Cells) -> Cells:
    """As many of the first texts as can be fitted on."""
    lengths = np.cumsum([len(text or "") for text in texts.tolist()])
    return texts[: np.searchsorted(lengths, _MOST_LETTERS)]


def _kind_weights(hashes: Ints) -> Floats:
    return np.where(is_whole_words(hashes), _WORD_WEIGHT, 1.0)
