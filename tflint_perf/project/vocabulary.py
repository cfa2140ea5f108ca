"""The words of the selected rules, and the bit masks that stand for them.

A mask has three bands, each with a bit for every `Words`: code reaches its triggers; it reaches its needs; it makes
an object whose methods reach its triggers.
"""

from __future__ import annotations

import functools
import operator
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from tflint_perf.analysis.library_names import KERAS_WORDS, NOTABLE_WORDS
from tflint_perf.project.scan import Segment
from tflint_perf.project.words import WORDS, Words
from tflint_perf.rule_api.rule import Rule

NOTABLE, KERAS = 1, 2


def union(masks: Iterable[int]) -> int:
    return functools.reduce(operator.or_, masks, 0)


class Vocabulary:
    def __init__(self, rules: Sequence[Rule]) -> None:
        clauses = [
            Words(NOTABLE_WORDS),
            Words(KERAS_WORDS),
            *(words for rule in rules for words in WORDS.get(rule.code, ())),
        ]

        def where(test: Callable[[Words], bool]) -> int:
            return union(1 << bit for bit, clause in enumerate(clauses) if test(clause))

        self.rules = where(lambda clause: True) & ~(NOTABLE | KERAS)
        self.without_tensorflow = where(lambda clause: not clause.needs_tensorflow)
        self.starting = self.rules & where(lambda clause: clause.starts)
        self.local = where(lambda clause: clause.local)
        self.about_keras = where(lambda clause: clause.about_keras)
        self._needless = where(lambda clause: not clause.needs)
        self._band = len(clauses)
        self._beside = [(1 << bit, clause.beside) for bit, clause in enumerate(clauses) if clause.beside]
        self._triggers: dict[str, dict[str, int]] = {}
        self._needs: dict[str, int] = defaultdict(int)
        for bit, clause in enumerate(clauses):
            for trigger in clause.triggers:
                word = re.findall(r"\w+", trigger)[-1]
                spellings = self._triggers[f".{word}"] = self._triggers.setdefault(word, defaultdict(int))
                spellings[trigger] |= 1 << bit
            for need in clause.needs:
                self._needs[need] |= 1 << bit + self._band

    def triggered(self, words: frozenset[str], text: str) -> int:
        present = (self._triggers[word] for word in self._triggers.keys() & words)
        return union(mask for spellings in present for trigger, mask in spellings.items() if trigger in text)

    def of_name(self, name: str) -> int:
        """What an imported name may trigger under an alias."""
        return union(self._triggers.get(name, {}).values())

    def needs_in(self, text: str) -> dict[str, int]:
        return {need: mask for need, mask in self._needs.items() if need in text}

    def of_segment(self, segment: Segment, needs_in_file: dict[str, int]) -> int:
        mask = self.triggered(segment.words, segment.text)
        for bit, beside in self._beside:
            if mask & bit and not re.search(beside, segment.text):
                mask &= ~bit
        return mask | union([met for need, met in needs_in_file.items() if need in segment.text])

    def satisfied(self, mask: int) -> int:
        """The trigger bits of the rules whose needs `mask` meets."""
        return self.rules & (self._needless | mask >> self._band)

    def as_maker(self, mask: int) -> int:
        """The mask of a class, one of whose methods has `mask`."""
        return (mask & (1 << self._band) - 1 | self.made(mask)) << 2 * self._band

    def made(self, mask: int) -> int:
        """The trigger bits of the objects that code with `mask` makes."""
        return mask >> 2 * self._band
