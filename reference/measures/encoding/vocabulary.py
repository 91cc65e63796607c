"""Free text as numbers: TF-IDF weights of its terms, and a short vector that sums them up.

The vector is latent semantic analysis (Deerwester et al., 1990): the weights along their main directions.
"""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from reference.core.arrays import Cells, Floats, Ints, unit_length
from reference.measures.encoding.terms import is_whole_words, term_hashes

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
