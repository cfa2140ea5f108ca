"""Which releases have the APIs that a file uses."""

from __future__ import annotations

import re
from collections.abc import Mapping

from tflint_perf.core.target import Target

_KERAS_2 = Target(legacy_keras=True)
_NAMES = tuple(
    (re.compile(rf"(?:{pattern})\b"), target)
    for pattern, target in (
        (r"tensorflow\.train\.\w+Optimizer|keras\.backend\.gradients", Target(newest=(1, 15))),
        (r"tensorflow\.contrib", Target(newest=(1, 15))),
        # Multi-backend Keras, which builds a graph whatever it runs on.
        (r"keras\.backend\.((tensorflow|theano)_backend|(set_)?image_dim_ordering)", Target(newest=(1, 15))),
        (r"keras\.(initializations|legacy\.interfaces|layers\.(Merge|MaxoutDense))", Target(newest=(1, 15))),
        (
            r"tensorflow\.(Session|InteractiveSession|placeholder|get_variable|variable_scope|ConfigProto|app|flags"
            r"|logging|enable_eager_execution|global_variables_initializer|reset_default_graph|set_random_seed)",
            Target(newest=(1, 15)),
        ),
        (r"tensorflow(\.compat\.v[12])?\.estimator|tensorflow_estimator", Target(newest=(2, 15))),
        (r"tensorflow\.python\.eager\.profiler", Target(newest=(2, 15))),
        (r"(tensorflow\.)?keras\.(ops|config|random|distribution|saving\.KerasFileEditor|Variable)", Target((2, 16))),
        (r"(tensorflow\.)?keras\.(optimizers\.(Muon|Lamb|LossScaleOptimizer)|layers\.TFSMLayer)", Target((2, 16))),
        (r"tensorflow_addons|keras\.(engine|utils\.np_utils)", _KERAS_2),
        (
            r"(tensorflow\.)?keras\.(optimizers\.(legacy|experimental)|mixed_precision\.experimental|wrappers\.scikit_learn"
            r"|layers\.(experimental|CuDNN\w+)|utils\.multi_gpu_model|backend\.(get|set)_session)",
            _KERAS_2,
        ),
    )
)
_ALWAYS_KERAS_2 = re.compile(r"(tf_keras|tensorflow\.python\.keras)\b")
_INSTALLED_KERAS = re.compile(r"(tensorflow\.)?keras\b")
_TORCH_BACKEND = re.compile(r"""^[^#\n]*KERAS_BACKEND['"]\s*(?:\]\s*=|,)\s*['"]torch""", re.MULTILINE)
_IDIOMS = (
    (re.compile(r"\.experimental_run_v2\("), Target(newest=(2, 15))),
    (re.compile(r"\.fit(_generator)?\((?:[^()]|\([^()]*\))*\bnb_epoch\s*=|\nimport theano\b"), Target(newest=(1, 15))),
    (re.compile(r"\.(fit|predict|evaluate)_generator\("), _KERAS_2),
    (re.compile(r"\b(Adam|SGD|RMSprop|Nadam|Adagrad|Adadelta)\([^()]*\bdecay\s*=(?!=)"), _KERAS_2),
    (re.compile(r"\b(Adam|SGD|RMSprop|Nadam|Adagrad|Adadelta)\(\s*lr\s*=(?!=)"), _KERAS_2),
)
_LEGACY_SWITCH = re.compile(r"""^[^#\n]*TF_USE_LEGACY_KERAS['"]\s*(?:\]\s*=|,)\s*['"](?:1|[Tt]rue)""", re.MULTILINE)
_ADAPTS_TO_VERSIONS = re.compile(
    r"^(?![ \t]*print\b).*\b(tf\w*|tensorflow|keras)(\.version| import.*|\.)\.?\b(__version__|VERSION)\b"
    r"|except\b[^:\n]*(Import|Attribute|ModuleNotFound)Error|hasattr\(tf",
    re.MULTILINE,
)
_DOTTED_NAME = re.compile(r"(?<![\w.])([A-Za-z_]\w*)((?:\.\w+)+)")
_TENSORFLOW_2_STYLE = re.compile(r"\b(GradientTape|tf\.function|tf\.random\.set_seed|tf\.optimizers)\b")


def is_written_for_tensorflow_2(bare_code: str) -> bool:
    """This outweighs a notebook's old kernel or outputs, which TensorFlow 2.0 and 2.1 could also leave."""
    return _TENSORFLOW_2_STYLE.search(bare_code) is not None


def required_by(
    code: str, bare_code: str, running: str | None, aliases: Mapping[str, str], imported: frozenset[str]
) -> list[Target]:
    """What each version-bound API in one file, or in its part `running`, implies. Only `code` has strings."""
    targets = [_KERAS_2] if _LEGACY_SWITCH.search(code) else []
    targets += [Target(torch_backend=True)] if _TORCH_BACKEND.search(code) else []
    if _ADAPTS_TO_VERSIONS.search(bare_code):
        return targets
    text = bare_code if running is None else running
    used = imported | {aliases[head] + rest for head, rest in set(_DOTTED_NAME.findall(text)) if head in aliases}
    targets += [target for pattern, target in _NAMES if any(map(pattern.match, used))]
    # These two can be imported beside Keras 3, so they speak only for a file that uses no other Keras.
    if any(map(_ALWAYS_KERAS_2.match, used)) and not any(map(_INSTALLED_KERAS.match, used)):
        targets.append(_KERAS_2)
    return targets + [target for pattern, target in _IDIOMS if pattern.search(text)]
