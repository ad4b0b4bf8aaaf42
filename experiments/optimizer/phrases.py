"""Finding any of very many phrases in a text, however they are spaced, quoted or capitalized."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Generic, TypeVar

Owner = TypeVar("Owner")
UNSPACED = r"\u3040-\u30ff\u3400-\u9fff"  # Chinese and Japanese put no spaces between words, so each sign is a token.
TOKEN = re.compile(rf"\d+\.\d+|[^\W_{UNSPACED}]+|[^\s_'\"`*.,;:!?‘’“”，。、；：！？-]")
KEY_TOKENS = 5


def flatten(text: str) -> str:
    """With a space around each token, so that `in` matches whole tokens."""
    return f" {' '.join(TOKEN.findall(text.casefold()))} "


class Phrases(Generic[Owner]):
    """Indexed by their first tokens: a search takes time by the text, not by the number of phrases."""

    def __init__(self, phrases: Iterable[tuple[str, Owner]]) -> None:
        self._by_start: dict[tuple[str, ...], list[tuple[str, Owner]]] = defaultdict(list)
        for phrase, owner in phrases:
            start = tuple(token[0] for token in islice(TOKEN.finditer(phrase.casefold()), KEY_TOKENS))
            self._by_start[start].append((phrase, owner))

    def found_in(self, flat_text: str) -> Iterator[tuple[str, Owner]]:
        """Each phrase that the flattened text holds, flattened too, with its owner."""
        tokens = flat_text.split()
        starts = {tuple(tokens[at : at + size]) for at in range(len(tokens)) for size in range(1, KEY_TOKENS + 1)}
        for start in sorted(starts & self._by_start.keys()):
            for phrase, owner in self._by_start[start]:
                if (flat := flatten(phrase)) in flat_text:
                    yield flat, owner
