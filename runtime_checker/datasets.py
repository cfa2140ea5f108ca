"""Stand-ins for `keras.datasets`, where a data set would be downloaded.

Only the download is replaced, by made-up files of the same form. Keras's own loader reads them, so its options hold.
"""

from __future__ import annotations

import contextlib
import functools
import glob
import gzip
import json
import os
import tempfile
from collections.abc import Callable
from typing import Any

from . import events, patching, private, state

_CIFAR = "stand-in-cifar"


def install(keras: Any) -> None:
    with contextlib.suppress(AttributeError, ImportError):
        for module in private.dataset_modules(keras):
            name = module.__name__.rpartition(".")[2]
            if name in _WRITERS and hasattr(module, "get_file"):
                patching.replace(module, "get_file", functools.partial(_get_file, name), aliases=False)
                if hasattr(module, "load_batch"):
                    patching.replace(module, "load_batch", _cifar_batch, aliases=False)


def _get_file(name: str, call: patching.Call) -> Any:
    home = call["cache_dir"] or os.environ.get("KERAS_HOME") or os.path.join("~", ".keras")
    folders = [os.path.expanduser(home), *([] if os.access(os.path.expanduser(home), os.W_OK) else ["/tmp/.keras"])]
    cached = (glob.escape(os.path.join(each, call["cache_subdir"], call["fname"])) + "*" for each in folders)
    if any(os.path.isfile(path) for pattern in cached for path in glob.glob(pattern)):
        return call.proceed()
    import numpy

    events.simulated(f"the data set keras.datasets.{name}, by random values of its shapes")
    file = call["origin"].rpartition("/")[2]
    if _WRITERS[name] is None:
        return _CIFAR
    path = os.path.join(state.request.scratch or tempfile.gettempdir(), f"{name}-{os.getpid()}-{file}")
    if not os.path.exists(path):
        write = _write_word_index if file.endswith(".json") else _WRITERS[name]
        assert write is not None
        write(numpy, numpy.random.RandomState(len(file)), path)
    return path


def _pixels(numpy: Any, random: Any, *shape: int) -> Any:
    return numpy.frombuffer(random.bytes(int(numpy.prod(shape))), "uint8").reshape(shape)


def _labels(numpy: Any, random: Any, rows: int, classes: int, dtype: str) -> Any:
    return random.permutation(numpy.arange(rows) % classes).astype(dtype)


def _write_mnist(numpy: Any, random: Any, path: str) -> None:
    arrays = {}
    for part, rows in (("train", 60000), ("test", 10000)):
        arrays[f"x_{part}"] = _pixels(numpy, random, rows, 28, 28)
        arrays[f"y_{part}"] = _labels(numpy, random, rows, 10, "uint8")
    numpy.savez(path, **arrays)


def _write_fashion_mnist(numpy: Any, random: Any, path: str) -> None:
    rows, is_labels = 10000 if "t10k" in os.path.basename(path) else 60000, "labels" in os.path.basename(path)
    values = _labels(numpy, random, rows, 10, "uint8") if is_labels else _pixels(numpy, random, rows, 28, 28)
    with gzip.open(path, "wb", compresslevel=0) as file:
        file.write(bytes(8 if is_labels else 16) + values.tobytes())


def _cifar_batch(call: patching.Call) -> Any:
    if not call["fpath"].startswith(_CIFAR):
        return call.proceed()
    import numpy

    part = os.path.basename(call["fpath"])
    rows, classes = 50000 if part == "train" else 10000, {"fine_labels": 100, "coarse_labels": 20}
    random = numpy.random.RandomState(sum(part.encode()))
    labels = _labels(numpy, random, rows, classes.get(call["label_key"], 10), "int64")
    return _pixels(numpy, random, rows, 3, 32, 32).copy(), labels.tolist()


def _texts(numpy: Any, random: Any, rows: int, typical_length: int, words: int) -> Any:
    """Word numbers are ranks by frequency, so they follow Zipf's law."""
    lengths = random.lognormal(numpy.log(typical_length), 0.7, rows).astype(int).clip(8, 2400)
    ranks = (words ** random.random_sample(lengths.sum())).astype(int)
    texts = numpy.empty(rows, object)
    for row, text in enumerate(numpy.split(ranks, lengths.cumsum()[:-1])):
        texts[row] = text.tolist()
    return texts


def _write_imdb(numpy: Any, random: Any, path: str) -> None:
    arrays = {}
    for part in ("train", "test"):
        arrays[f"x_{part}"] = _texts(numpy, random, 25000, 178, _WORDS["imdb"])
        arrays[f"y_{part}"] = _labels(numpy, random, 25000, 2, "int64")
    numpy.savez(path, **arrays)


def _write_reuters(numpy: Any, random: Any, path: str) -> None:
    texts = _texts(numpy, random, 11228, 100, _WORDS["reuters"])
    numpy.savez(path, x=texts, y=_labels(numpy, random, 11228, 46, "int64"))


def _write_word_index(numpy: Any, random: Any, path: str) -> None:
    words = _WORDS[os.path.basename(path).partition("-")[0]]
    with open(path, "w", encoding="utf-8") as file:
        json.dump({f"word{rank}": rank for rank in range(1, words + 1)}, file)


def _write_table(rows: int, columns: int, dtype: str, numpy: Any, random: Any, path: str) -> None:
    table = random.random_sample((rows, columns)).astype(dtype)
    numpy.savez(path, x=table, y=table.sum(axis=1))


_WORDS = {"imdb": 88584, "reuters": 30979}
_WRITERS: dict[str, Callable[[Any, Any, str], None] | None] = {
    "mnist": _write_mnist,
    "fashion_mnist": _write_fashion_mnist,
    "cifar10": None,  # `_cifar_batch` makes these up as they are read.
    "cifar100": None,
    "imdb": _write_imdb,
    "reuters": _write_reuters,
    "boston_housing": functools.partial(_write_table, 506, 13, "float64"),
    "california_housing": functools.partial(_write_table, 20640, 8, "float32"),
}
