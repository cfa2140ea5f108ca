"""What is known of TensorFlow, Keras and NumPy. Whatever is not listed here counts as unknown."""

from __future__ import annotations

import re
from enum import Enum, auto


def _words(text: str, prefix: str = "") -> frozenset[str]:
    return frozenset(prefix + word for word in text.split())


class Role(Enum):
    """What an instance of a library's class is for."""

    MODEL = auto()
    LAYER = auto()
    LOSS = auto()
    METRIC = auto()
    OPTIMIZER = auto()
    SETTING = auto()
    """A regulariser, constraint, initialiser or schedule."""
    TAPE = auto()
    STRATEGY = auto()
    DISTRIBUTION = auto()
    SPARSE = auto()
    GENERATOR = auto()


_ROLES = [
    (re.compile(pattern), role)
    for pattern, role in (
        (r"keras(\.models)?\.(Model|Sequential|load_model|clone_model)|keras\.saving\.load_model", Role.MODEL),
        (r"keras\.applications(\.\w+)?\.[A-Z]\w+", Role.MODEL),
        (r"keras\.layers(\.\w+)*\.[A-Z]\w+|tf\.Module", Role.LAYER),
        (r"(keras|tf)\.losses\.(?!MS[EL]|MA[EP]|KLD$)[A-Z]\w+", Role.LOSS),
        (r"keras\.metrics\.(?!MS[EL]|MA[EP]|KLD$)[A-Z]\w+", Role.METRIC),
        (r"keras\.(regularizers|constraints|initializers|optimizers\.schedules)\.\w+", Role.SETTING),
        (r"keras\.optimizers(\.legacy|\.experimental)?\.[A-Z]\w+|keras\..*LossScaleOptimizer", Role.OPTIMIZER),
        (r"tf.*\.GradientTape", Role.TAPE),
        (r"tf\.distribute.*(\.\w*Strategy|\.get_strategy)", Role.STRATEGY),
        (r"tensorflow_probability.*\.distributions\.[A-Z]\w+", Role.DISTRIBUTION),
        (r"scipy\.sparse\..+", Role.SPARSE),
        (r"numpy\.random\.(default_rng|RandomState)|random\.Random", Role.GENERATOR),
    )
]


def role_of(name: str) -> Role | None:
    return next((role for pattern, role in _ROLES if pattern.fullmatch(name)), None)


def is_tensorflow(name: str) -> bool:
    return name.startswith(("tf.", "keras.", "tfa.", "tensorflow_probability."))


ELEMENTWISE_OPS = _words(
    "abs square sqrt rsqrt exp expm1 log log1p sign negative reciprocal tanh sigmoid log_sigmoid sin cos round floor "
    "ceil relu relu6 leaky_relu elu selu gelu silu swish softplus softmax log_softmax l2_normalize is_nan is_finite "
    "logical_not identity stop_gradient cast convert_to_tensor zeros_like ones_like cumsum transpose"
)
COERCING_OPS = _words(
    "add subtract multiply divide truediv divide_no_nan maximum minimum pow squared_difference matmul tensordot einsum "
    "clip_by_value clip where concat concatenate stack add_n equal not_equal less less_equal greater greater_equal dot "
    "sigmoid_cross_entropy_with_logits weighted_cross_entropy_with_logits"
)
"""They give a Python or NumPy argument the dtype of a tensor argument, but refuse a tensor of another dtype."""
SHAPING_OPS = _words("reshape expand_dims squeeze tile one_hot zeros ones fill eye constant broadcast_to pad")
"""The result's shape follows from the arguments' shapes and from Python numbers."""
_OTHER_OPS = _words(
    "reduce_mean reduce_sum reduce_max reduce_min reduce_prod reduce_std reduce_variance reduce_logsumexp reduce_any "
    "reduce_all mean sum max min argmax argmin norm global_norm l2_loss clip_by_norm clip_by_global_norm logical_and "
    "logical_or gather gather_nd embedding_lookup shape size range split unstack bias_add moments compute_average_loss "
    "scale_regularization_loss softmax_cross_entropy_with_logits sparse_softmax_cross_entropy_with_logits band_part"
)
_PURE_OPS = ELEMENTWISE_OPS | COERCING_OPS | SHAPING_OPS | _OTHER_OPS
_OP_MODULES = _words("tf tf.math tf.nn tf.linalg keras.ops keras.backend keras.activations")
INDEXING_OPS = _words("gather gather_nd one_hot embedding_lookup range take take_along_axis sequence_mask")
SQUASHING_OPS = _words("tf.sigmoid tf.math.sigmoid tf.nn.sigmoid tf.math.softmax tf.nn.softmax keras.layers.Softmax")
LIST_OPS = _words("split unstack moments top_k gradients")


def is_pure_op(name: str) -> bool:
    """Whether it gives the same result eagerly and in a graph."""
    module, _, short = name.rpartition(".")
    is_loss = module in ("keras.losses", "tf.losses", "keras.metrics") and role_of(name) is None and short != "get"
    return is_loss or (module in _OP_MODULES and short in _PURE_OPS)


def is_random_op(name: str) -> bool:
    return bool(re.search(r"[Rr]andom|[Dd]ropout|Gaussian(Noise|Dropout)", name)) and not re.search(
        "stateless|initializer", name
    )


STATELESS_LAYERS = _words(
    "Activation Add Average AveragePooling1D AveragePooling2D AvgPool1D AvgPool2D Concatenate Cropping1D Cropping2D "
    "Dot ELU Flatten GlobalAveragePooling1D GlobalAveragePooling2D GlobalMaxPooling1D GlobalMaxPooling2D Input "
    "InputLayer Lambda LeakyReLU MaxPool1D MaxPool2D MaxPooling1D MaxPooling2D Multiply Permute ReLU RepeatVector "
    "Rescaling Reshape Softmax Subtract UpSampling1D UpSampling2D ZeroPadding1D ZeroPadding2D "
    "add average concatenate dot multiply subtract"
)
_WEIGHTED_LAYERS = _words(
    "BatchNormalization Bidirectional Conv1D Conv2D Conv2DTranspose Conv3D Dense DepthwiseConv2D Embedding GRU LSTM "
    "Layer LayerNormalization MultiHeadAttention PReLU SeparableConv2D SimpleRNN TimeDistributed"
)
PLAIN_OPTIMIZERS = _words("SGD Adam AdamW Adamax Nadam RMSprop Adagrad Adadelta Ftrl Lion")
PLAIN_OPTIMIZER_KEYWORDS = _words(
    "learning_rate lr momentum nesterov beta_1 beta_2 epsilon amsgrad rho centered weight_decay decay clipnorm "
    "clipvalue global_clipnorm initial_accumulator_value name"
)


def is_plain_part(name: str) -> bool:
    """Whether a model or optimizer that is made with it acts the same eagerly and in a graph."""
    module, _, short = name.rpartition(".")
    if module.startswith("keras.layers") or name == "keras.Input":
        return short in STATELESS_LAYERS or short in _WEIGHTED_LAYERS
    if (role := role_of(name)) is Role.OPTIMIZER:
        return short in PLAIN_OPTIMIZERS
    is_made_here = role is Role.MODEL and short in ("Model", "Sequential")
    return is_made_here or role in (Role.LOSS, Role.METRIC, Role.SETTING) or name in ("tf.Variable", "tf.Module")


WEIGHT_LISTS = _words(
    "trainable_variables trainable_weights variables weights non_trainable_variables non_trainable_weights"
)
OWN_VARIABLES = _words("kernel bias embeddings gamma beta iterations learning_rate lr")
SETTINGS = _words(
    "trainable rate stddev momentum beta_1 beta_2 rho epsilon weight_decay clipnorm clipvalue l1 l2 activation "
    "kernel_regularizer kernel_constraint reduction"
)
"""Python attributes of Keras's objects that a trace reads once."""
UPDATES = _words("apply_gradients apply minimize")
TAPE_METHODS = _words("gradient watch jacobian batch_jacobian stop_recording reset watched_variables")
ASSIGNMENTS = _words("assign assign_add assign_sub")
METRIC_METHODS = _words("update_state result reset_state reset_states")
RUNS = _words("run experimental_run_v2")
TENSOR_ATTRIBUTES = _words("shape get_shape dtype ndim device set_shape")
EAGER_METHODS = _words(
    "numpy item tolist predict predict_on_batch get_weights set_weights fit evaluate train_on_batch test_on_batch "
    "save save_weights load_weights restore"
)
HARMLESS_METHODS = (EAGER_METHODS | METRIC_METHODS | ASSIGNMENTS | UPDATES | RUNS) | _words(
    "summary count_params get_layer reduce scope experimental_distribute_dataset experimental_local_results"
)
"""They change none of a Keras object's Python attributes that a trace reads."""
ARRAY_METHODS = _words(
    "reshape astype copy transpose flatten ravel squeeze clip round mean sum max min std var argmax argmin dot any all"
)
MUTATING_METHODS = _words(
    "append appendleft extend insert pop popleft remove clear update setdefault add put sort reverse fill "
    "write writerow"
)
READING_METHODS = ARRAY_METHODS | _words("get items keys values index count tolist item format")

PURE_BUILTINS = _words(
    "zip enumerate range len list tuple dict sum isinstance reversed abs super hasattr callable slice", "builtins."
)
NUMBER_BUILTINS = _words("int float round min max abs pow", "builtins.")
READING_BUILTINS = PURE_BUILTINS | NUMBER_BUILTINS | _words("print str repr bool format iter next sorted", "builtins.")

FLOAT64_MAKERS = _words("zeros ones empty eye linspace") | _words(
    "rand randn random normal uniform standard_normal random_sample", "random."
)
INT64_MAKERS = _words("random.randint random.integers random.permutation")
KEEPING_DTYPE = _words(
    "array asarray copy abs square sqrt exp log sin cos tanh clip sum mean reshape expand_dims squeeze transpose "
    "stack concatenate vstack hstack zeros_like ones_like"
)
"""NumPy's functions whose result has the dtype of a floating-point first argument."""
OTHER_ARRAY_MAKERS = _words("arange full where argmax eye fromiter random.choice float32 float64 int32 int64")
DTYPES = _words("float16 bfloat16 float32 float64 int8 uint8 int16 int32 int64 bool")
KEEPING_STAGES = _words("shuffle prefetch cache repeat take skip shard with_options filter")
