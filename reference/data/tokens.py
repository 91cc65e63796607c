"""A language model's words and tokens, matched to the classes."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from reference.core import limits

# Spaces as tokenizers show them, and what a model puts around or between words.
_DRESSING = re.compile(r"""[\s_▁ĠĊ"'`*.,:;!()\[\]{}]+|(?<=\w)-|-$""")


class Token(NamedTuple):
    text: str
    chance: float
    others: list[tuple[str, float]]  # what the model might have written in its place


def _plain(text: str) -> str:
    return _DRESSING.sub("", text).casefold()


class ClassNames:
    """
    >>> names = ClassNames(["card_lost", "card_late", "refund"])
    >>> tokens = [Token("Card", 0.8, [(" ref", 0.2)]), Token(" lost", 0.75, [(" late", 0.25)])]
    >>> names.find("Card lost."), names.probabilities(tokens, "card_lost")
    ('card_lost', {'card_late': 0.2, 'card_lost': 0.6, 'refund': 0.2})
    """

    def __init__(self, classes: Sequence[str]) -> None:
        self._sorted = sorted((_plain(name), name) for name in classes)
        self._classes = [name for _, name in self._sorted]
        counts = Counter(plain for plain, _ in self._sorted)
        self._exact, self._alike = set(classes), {plain: name for plain, name in self._sorted if counts[plain] == 1}

    def __bool__(self) -> bool:
        return bool(self._exact)

    def find(self, text: str) -> str | None:
        """The class that the whole text is, whatever its case, spacing and punctuation."""
        if (text := text.strip()) in self._exact:
            return text
        if len(text) > 4 * limits.MAX_NAME_LENGTH or re.fullmatch(r"-?\d*\.\d+", text):  # 0.1 is not the class 01
            return None
        return self._alike.get(plain) if (plain := _plain(text)) else None

    def begun_by(self, text: str) -> str | None:
        found = self._starting(_plain(text))
        return self._classes[found[0]] if len(found) == 1 else None

    def probabilities(self, tokens: Sequence[Token], served: str) -> dict[str, float]:
        """Along the tokens of the served class, each other token gives its chance to the classes that it would begin.

        The chance of tokens that begin none, or that the API left out, is shared evenly among all classes.
        """
        count, written, chance = len(self._sorted), "", 1.0
        steps = np.zeros(count + 1)  # by how much each class's share exceeds that of the class before it
        for token in _from_the_answer(tokens, _plain(served)):
            for text, other in token.others:
                begun = written + _plain(text[: limits.MAX_NAME_LENGTH])
                places = self._starting(begun)[: 1 if begun in self._alike else None]
                if places and (begun != written or begun in self._alike):
                    steps[places.start] += chance * other / len(places)
                    steps[places.stop] -= chance * other / len(places)
            written, chance = written + _plain(token.text), chance * token.chance
            if len(self._starting(written)) < 2:
                break
        shares = steps.cumsum()[:count].clip(0)
        shares[self._classes.index(served)] += chance
        shares = shares / max(1.0, shares.sum()) + max(0.0, 1 - shares.sum()) / count
        return dict(zip(self._classes, shares.round(9).tolist(), strict=True))

    def _starting(self, plain: str) -> range:
        """The places of the classes that begin so."""
        return range(bisect_left(self._sorted, (plain,)), bisect_left(self._sorted, (plain + "\U0010ffff",)))


def _from_the_answer(tokens: Sequence[Token], whole: str) -> Sequence[Token]:
    """From the token in which the class begins, which in a structured output is not the first."""
    plain = [_plain(token.text) for token in tokens]
    for at in reversed(range(len(tokens))):
        if plain[at] and "".join(plain[at : at + 2 * len(whole)]).startswith(whole):
            return tokens[at : at + 2 * len(whole) + 1]
    return tokens[: 2 * len(whole) + 1]
