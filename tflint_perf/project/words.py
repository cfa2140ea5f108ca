"""The word gate's clauses for each rule."""

from typing import NamedTuple


class Words(NamedTuple):
    """A rule's part of the word gate."""

    triggers: tuple[str, ...]
    """One is in the code wherever the rule reports. Each is an identifier, with any punctuation that it needs."""
    needs: tuple[str, ...] = ()
    """If given, one of these texts must also occur at module level, or in a definition that the root can reach."""
    beside: str = ""
    """If given, a regular expression that must match in the same definition as the trigger."""
    needs_tensorflow: bool = True
    """Some file of the program must import TensorFlow or Keras."""
    local: bool = False
    """Callers add nothing, unless they have a trigger themselves, so the analysis need not start from them."""
    starts: bool = True
    """False if the triggers mark code that must be followed when called, but that is no place to start from."""
    about_keras: bool = True
    """False if no model, optimizer, strategy or traced function bears on it, so that they need not be followed."""


_PASSED = ("host_call", "Spec(**")
_RETURNS_A_FUNCTION_AND_ITS_ARGUMENTS = (
    r"return ?\(?(?:(?:lambda\b.*|[\w.]+), ?[\[{]|[\w.]*(?:fn|func|host_call)\w*,)|def (\w+)\((?s:.*)return ?\(?\1,"
)
_NOT_BEFORE_ITS_REPEAT = r"(?s)\A(?!.*\.repeat\()|\.repeat\(.*\.cache\("
_RUNS = ("session_run", "Session", "InteractiveSession", ".eval(")
_SESSIONS = ("Session", "session_run")
_STRATEGIES = (".scope()", "MirroredStrategy", "TPUStrategy")
WORDS = {
    "TFP005": [
        Words(("host_call", "TPUEstimatorSpec", "TPUEstimator", "TPUConfig"), _PASSED, local=True, about_keras=False),
        Words(("return",), _PASSED, beside=_RETURNS_A_FUNCTION_AND_ITS_ARGUMENTS, starts=False, about_keras=False),
        Words(("summary.", "tf.print", "py_function", "numpy_function", "outside_compilation"), needs=("TPUStrategy",)),
    ],
    "TFP016": [
        # A definition that caches and only then repeats has the order right, so it is passed over.
        Words((".cache(",), (".repeat(",), _NOT_BEFORE_ITS_REPEAT, local=True, about_keras=False),
        Words((".repeat()",), (".cache(",), r"(?s)\A(?!.*\.cache\()", local=True, about_keras=False),
    ],
    "TFP009": [Words((".compile",), needs=(".fit", "train_on_batch"))],
    "TFP003": [
        Words(
            (".run", "experimental_run_v2", "experimental_run"),
            needs=("Strategy", "gy.run", "GY.run", "strat.run", "experimental_run", ".scope()", "distribution.run"),
        )
    ],
    "TFP008": [Words(("apply_gradients", "minimize", "GradientTape", "optimizer.apply"), needs=("GradientTape",))],
    "TFP001": [
        Words((".fit", ".fit_generator")),
        # Keras's own keywords give a model away in a file that only receives one.
        Words(
            (".fit", ".fit_generator"),
            needs=("epochs", "epoch=", "fit_generator", "validation_", "batch_size"),
            needs_tensorflow=False,
        ),
    ],
    "TFP013": [Words(("run_eagerly", "run_functions_eagerly", "experimental_run_functions_eagerly"))],
    "TFP014": [
        # A loop that runs a session, or a function that adds ops to a session that outlives it.
        Words(_RUNS, needs=_SESSIONS, beside=r"\b(for|while)\b", local=True, about_keras=False),
        Words(_RUNS, needs=_SESSIONS, beside=r"(?s)\A(?!.*Session\().*(\btf\.|\.assign)", about_keras=False),
    ],
    "TFP017": [
        Words(
            ("next(iter(", "= iter(", "as_numpy_iterator"),
            needs=("tf.data", "Dataset", "_dataset_from_", ".batch(", "tensorflow_datasets"),
        )
    ],
    "TFP020": [Words((".map",), needs=(".batch(",))],
    "TFP018": [Words((".fit",), needs=("TPUStrategy",))],
    "TFP010": [Words((".predict", ".predict_classes", ".predict_proba"), needs=("keras", "verbose"))],
    "TFP006": [
        Words(
            ("profiler.", "profiler_v2", "Profile", "trace_on"), needs=("start(", "Profile(", "Profiler(", "trace_on")
        )
    ],
    "TFP012": [
        Words(
            (".function", "@function", "function("),
            needs=(".function(", ".function\n", "tensorflow import function", "tensorflow.function"),
        )
    ],
    "TFP022": [Words(("LSTM", "GRU"), needs=("keras",), local=True)],
    "TFP019": [Words((".map", ".interleave"), needs=("tensorflow",))],
    "TFP004": [
        Words(("Embedding", "embedding_lookup", "embedding_lookup_sparse"), needs=("MirroredStrategy",)),
        Words(
            (".gather",),
            needs=("MirroredStrategy",),
            beside=r"gather\((params ?= ?)?(self\.\w+|\w*(emb|table|weight|var)\w*),",
        ),
    ],
    "TFP011": [
        Words(
            (".function", "@function", "function("),
            needs=(".function(", ".function\n", "tensorflow import function", "tensorflow.function"),
        )
    ],
    "TFP007": [
        Words(
            ("time()", "perf_counter", "monotonic", "process_time", "default_timer", "time_ns", ".now("),
            needs=(".function(", ".function\n", "tensorflow import function", "def train_step"),
        )
    ],
    "TFP021": [
        Words(
            (".function", "@function", "function(", "range("),
            needs=(".function(", ".function\n", "tensorflow import function", "tensorflow.function"),
        )
    ],
    "TFP015": [
        Words(("Model", "Sequential", "load_model", "applications", "from_pretrained"), needs=_STRATEGIES),
        Words(("Variable",), needs=_STRATEGIES, beside=r"scope\(\)|Strategy|GradientTape|apply_gradients"),
    ],
    "TFP002": [
        Words(
            ("optimizers", ".compile", "apply_gradients", "Adam", "SGD", "RMSprop", "AdamW"),
            needs=(".scope()", "Strategy", "strategy.run"),
        )
    ],
}
