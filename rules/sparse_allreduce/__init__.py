"""A trainable embedding's sparse gradient is reduced across the replicas of a MirroredStrategy.

## What it does

Reports an `Embedding` layer, or a lookup on a variable, whose gradient is applied under a MirroredStrategy of more than
one device. What it reports depends on the target TensorFlow version:

| Cross-device ops | TensorFlow | Reported |
|---|---|---|
| `NcclAllReduce` or `HierarchicalCopyAllReduce` | any | always |
| default | 2.12 or older | always |
| default | 2.13 or newer | only a table with fewer rows than one step looks up |
| default | not known | always; set `tensorflow-version` to settle it |

It is quiet for frozen tables, where only a selection of the model's variables is trained, for tables whose gradient is
dense (regularised, LoRA, tied to an output projection, or converted before it is applied), for inference, for one
device, for an explicit `ReductionToOneDevice`, and for other strategies.

## Why it matters

A lookup's gradient is a `tf.IndexedSlices`. The NCCL and hierarchical-copy ops cannot all-reduce one: they log
"Efficient allreduce is not supported for n IndexedSlices" and copy every replica's slices to one device, so each added
GPU adds work there. Up to TensorFlow 2.12, NCCL is the default on GPUs. From 2.13 the default all-gathers the slices,
which moves more than a dense gradient would only when the table is small. The cost on GPUs is not measured here.

## Symptoms

TensorFlow or Keras may say:

- "Efficient allreduce is not supported for"

Keywords: IndexedSlices, embedding, NCCL, MirroredStrategy, distributed, multi-GPU, scaling.

## Example

```python
strategy = tf.distribute.MirroredStrategy(cross_device_ops=tf.distribute.NcclAllReduce())
with strategy.scope():
    model = keras.Sequential([keras.layers.Embedding(50_000, 64), ...])
```

## Use instead

On TensorFlow 2.13 or newer:

```python
strategy = tf.distribute.MirroredStrategy()
```

On older versions, `MultiWorkerMirroredStrategy` has the newer ops, also on one machine. For a small table, make the
gradient dense:

```python
keras.layers.Embedding(256, 16, embeddings_regularizer=keras.regularizers.L2(0.0))
```

## Fix

| Table | TensorFlow | Fix | Safety |
|---|---|---|---|
| small | any | `tf.convert_to_tensor` in a custom step; a zero-weight regulariser under `fit`, from 2.3 | unsafe |
| other | 2.13 or newer | drop `cross_device_ops` | safe |
| any that is left | 2.0 to 2.12 | `MultiWorkerMirroredStrategy` | unsafe |
| other | not known | none; set `tensorflow-version` | |

A dense gradient gives the same weights under plain SGD. It can give others under clipping, under Keras 3's Adam,
RMSprop and Adagrad when ids repeat in a batch, and under legacy momentum. `MultiWorkerMirroredStrategy` obeys
`TF_CONFIG` and has one replica where there is no GPU.

There is no fix that would densify a large table along with a small one, ignore a choice of ops made elsewhere, or
lose a device list, which `MultiWorkerMirroredStrategy` does not take.
"""

from __future__ import annotations

from collections.abc import Iterator

from tflint_perf.analysis import strategies
from tflint_perf.analysis.domain.events import ApplyGradients, DenseUse, Fit, Lookup, TrainableSet, TrainOnBatch
from tflint_perf.analysis.domain.objects import Kind
from tflint_perf.analysis.domain.signals import Api, Trigger
from tflint_perf.analysis.program import Program
from tflint_perf.core.target import Target
from tflint_perf.rule_api.costs import Fixed
from tflint_perf.rule_api.diagnosis import Diagnosis, call_steps, strategy_steps
from tflint_perf.rule_api.rule import Rule

from .reductions import Reduction, sparse_reductions

FIRST_WITH_COLLECTIVE_DEFAULT = (2, 13)


def check(program: Program) -> Iterator[Diagnosis]:
    for reduction in sparse_reductions(program):
        call, strategy = reduction.call, reduction.scope.strategy
        message = _message(reduction, program.target(call.site))
        if message is None:
            continue
        trail = [
            *strategy_steps(strategy),
            *call_steps(call.context, strategy.context),
            (reduction.update.site, "its gradient is reduced across the replicas here"),
        ]
        yield Diagnosis(call, message, trail, [reduction.update], detail=reduction)


def _message(reduction: Reduction, target: Target) -> str | None:
    subject = "This table's sparse gradient is reduced across the replicas of a MirroredStrategy"
    densify = f"With only {reduction.rows} rows, a dense gradient would move less: make it dense."
    explicit = strategies.explicit_ops(reduction.scope.strategy)
    if explicit is not None:
        gathering = [ops for ops in explicit if strategies.gathers_sparse_gradients(ops)]
        if not gathering:
            return None
        if target.before(FIRST_WITH_COLLECTIVE_DEFAULT):
            advice = "Use MultiWorkerMirroredStrategy, or TensorFlow 2.13 or newer without `cross_device_ops`."
        else:
            advice = "On TensorFlow 2.13 or newer, drop `cross_device_ops`: the default all-gathers the slices."
        given = reduction.scope.strategy.arguments.given(1, "cross_device_ops", "cross_tower_ops")
        where = ", where that is chosen," if given and len(given.possible()) > 1 else ","
        return f"{subject} by {gathering[0].api}{where} which gathers it all on one device. {advice}"
    if target.at_least(FIRST_WITH_COLLECTIVE_DEFAULT):
        return f"{subject}, which all-gathers every looked-up row. {densify}" if reduction.is_small else None
    advice = densify if reduction.is_small else "Upgrade to 2.13 or newer, or use MultiWorkerMirroredStrategy."
    message = f"{subject}. On TensorFlow 2.12 and older, that gathers it all on one GPU. {advice}"
    if target.before(FIRST_WITH_COLLECTIVE_DEFAULT) or reduction.is_small:
        return message
    return f"{message} If you already run 2.13 or newer, set `tensorflow-version`."


RULE = Rule(
    "TFP004",
    "sparse-allreduce",
    check,
    [Trigger([Fit, TrainOnBatch, ApplyGradients, Kind.ESTIMATOR], Lookup, Api("MirroredStrategy"))],
    reads=[DenseUse, TrainableSet],
    cost=Fixed("medium", "it shows only with several GPUs"),
)
