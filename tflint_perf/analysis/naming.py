"""Every guess that the analysis makes from a name that the user chose.

A guess is the last resort. It matches whole words, callers ask it only where they have no evidence, and it never
makes a fix safe. Each has a fixture whose findings change without it.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable

from tflint_perf.analysis.domain.tags import Tag

_WORD = re.compile(r"[A-Z]{2,}s\b|[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_GLUED_COUNT = re.compile(r"^(n|nb|num|max|k)(?=epoch|fold|step|iter|batch|episode)")
_QUALIFIERS = frozenset(
    {"i", "id", "ids", "idx", "index", "ind", "no", "num", "number", "count", "name", "names", "list", "type", "range"}
)
_LOCATIONS = frozenset({"path", "paths", "dir", "dirs", "file", "files"})
_JOB_FILLER = frozenset(
    {"is", "do", "use", "using", "on", "in", "run", "running", "with", "for", "not", "no", "self", "cloud"}
)


class Guess(Tag):
    """What a name may say. Each value lists the words that say it; their plurals count too."""

    # What a loop goes over, asked of the names in its header.
    EPOCHS = "epoch"
    FOLDS = "fold kf skf cv"
    SPLITS = "split"
    LARGE_PIECES = "file filename filepath path shard chunk epoch part glob listdir"
    WHOLE_SETS = "epoch fold split datasets subsets model checkpoint ckpt seed trial repeat kf skf tta chunk shard"
    STEPS = "batch minibatch step epoch iter iteration iterator episode frame image sample example"
    BATCHES = "batch minibatch loader dataloader dataset ds"
    MODEL_PARTS = "var variable layer weight param tower gpu device"
    PROFILED_STEPS = "profile profiled profiler profiling"

    # What an object is, where it was made out of sight.
    STRATEGY = "strategy strategies strat distribution"
    SESSION = "sess session"
    GRAPH = "graph g"
    SUMMARY_WRITER = "writer"
    STRATEGY_SCOPE = "strategy strat distribute distributed distribution scope ctx context"
    OTHER_SCOPE = "name var variable arg object init gin config jit bfloat"
    """Before `scope`, these name one that has nothing to do with strategies."""
    HOST_CALL = "host hostcall summary summaries"
    TRACING_DECORATOR = "function tffunction defun"

    CACHING_DECORATOR = "cache cached caching memo memoize memoized memoise singleton once lazy"

    # What a flag or a function is for.
    DEBUGGING = "debug debugging eager eagerly"
    JOB = "mode train training eval evaluation predict prediction infer inference tpu xla compiled master strategy"
    HOW_TO_RUN = (
        "gpu tpu device dist distribute distributed distribution strat strategy mirror mirrored parallel multi "
        "multigpu train training trainable debug eager eagerly graph func function jit xla compile compiled trace host "
        "summary summaries log logging verbose profile profiling optim optimizer model net network agent algo algorithm"
    )
    FIRST_TIME = "first need pending"
    SETS_UP = "build init initialize initialise load create make setup start open connect compile prepare"
    LOGGER = "print log logger logging"
    TRACING = "trace traced tracing retrace retraced retracing"

    def fits(self, *names: str) -> bool:
        """Whether any word of any of `names` says it."""
        return self._says(word for name in names for word in words(name))

    def heads(self, *names: str) -> bool:
        """Whether one of `names` is about it: `model_path` is about a model, and `model_input` is not."""
        return self._says(word for name in names for word in _head(name))

    def _says(self, found: Iterable[str]) -> bool:
        return not _spellings(self).isdisjoint(found)


def names_the_job(name: str) -> bool:
    """Whether `name` only says that this is training, evaluation or a TPU, as `is_training` and `use_tpu` do."""
    rest = set(words(name)) - _JOB_FILLER
    rest -= {"name", "address"} if "tpu" in rest else set()
    return bool(rest) and all(Guess.JOB.fits(word) for word in rest)


def names_a_tracing_decorator(name: str) -> bool:
    """Other packages' wrappers of `tf.function`, such as TF-Agents' `common.function` and `tf_function`."""
    others = set(words(name)) - {"function"}
    return Guess.TRACING_DECORATOR.fits(name) and (not others or bool(others & _TRACERS))


_TRACERS = frozenset({"tf", "tffunction", "defun", "xla", "graph", "jit"})


@functools.lru_cache(maxsize=20_000)
def words(name: str) -> tuple[str, ...]:
    """The words of an identifier in any of the usual cases, in lower case."""
    return tuple(_GLUED_COUNT.sub("", word.lower()) for word in _WORD.findall(name))


def _head(name: str) -> tuple[str, ...]:
    """The noun that the other words qualify. A path is also about what it is the path of."""
    found = words(name)
    found = found[: found.index("per")] if "per" in found else found
    found = tuple(word for word in found if word not in _QUALIFIERS and len(word) > 1)
    return found[-2:] if found and found[-1] in _LOCATIONS else found[-1:]


@functools.cache
def _spellings(guess: Guess) -> frozenset[str]:
    return frozenset(word + ending for word in guess.value.split() for ending in ("", "s", "es"))
