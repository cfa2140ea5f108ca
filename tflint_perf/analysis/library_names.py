"""Reduces the many spellings of a library name to one."""

from __future__ import annotations

import functools
import re

TENSORFLOW_PACKAGES = frozenset(
    {"tensorflow", "tensorflow_core", "tensorflow_estimator", "tensorflow_addons", "keras", "tf_keras", "keras_core"}
)

_RESPELLINGS = tuple(
    (re.compile(rf"(?:{pattern})(?=\.|$)"), replacement)
    for pattern, replacement in (
        (r"tensorflow|tensorflow_core", "tf"),
        (r"tensorflow_estimator(\.python)?", "tf"),
        (r"tensorflow_addons", "tfa"),
        (r"tf(\._api)?(\.v[12])?(\.compat\.v[12])+|tf\._api\.v[12]|tf\.contrib\.eager", "tf"),
        (r"tf\.python\.keras\.optimizer(s|_v[12])", "keras.optimizers.legacy"),
        (r"keras\.(optimizers\.)?optimizer_v[12]", "keras.optimizers.legacy"),
        (r"tf(\.python|\.contrib)?\.keras(\.api\.keras)?|tf_keras|keras_core", "keras"),
        (r"keras\.(src|api\._v[12]\.keras|_tf_keras\.keras)", "keras"),
        (r"tf\.optimizers", "keras.optimizers"),
        (r"tf\.metrics", "keras.metrics"),
        (r"tf(\.app|\.python\.platform)?\.flags|gflags", "absl.flags"),
        (r"tf(\.python\.platform)?\.app", "absl.app"),
        (r"six\.moves|__builtin__", "builtins"),
    )
)


@functools.lru_cache(maxsize=20_000)
def canonical(name: str) -> str:
    """Keras is `keras.*` and the rest of TensorFlow `tf.*`, whatever package or `compat` module it came through."""
    for pattern, replacement in _RESPELLINGS:
        if found := pattern.match(name):
            name = replacement + name[found.end() :]
    return name


def last(name: str) -> str:
    return name.rpartition(".")[2]
