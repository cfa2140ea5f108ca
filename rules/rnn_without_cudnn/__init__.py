"""An LSTM or GRU has an argument that rules out the cuDNN kernel.

## What it does

Reports a Keras `LSTM` or `GRU` that departs from what Keras 2 and Keras 3 both need in order to use cuDNN:

| Argument | Needed |
|---|---|
| `activation` | `"tanh"` |
| `recurrent_activation` | `"sigmoid"` |
| `recurrent_dropout` | `0` |
| `unroll` | `False` |
| `use_bias` | `True` |
| `reset_after` (GRU) | `True` |

It is quiet with `use_cudnn=False`, under TPUStrategy and on TensorFlow 1. It is opt-in because these arguments change
the model, and matter for speed only on an NVIDIA GPU.

## Why it matters

Without the fused kernel, the layer runs a loop of small ops for every time step. The cost on GPUs is not measured here.

## Symptoms

TensorFlow or Keras may say:

- "will not use cuDNN kernels since it doesn't meet the criteria"
- "cuDNN is not supported for this layer configuration"

Keywords: LSTM, GRU, recurrent, `recurrent_dropout`.

## Example

```python
keras.layers.LSTM(128, recurrent_dropout=0.2)
```

## Use instead

```python
keras.layers.LSTM(128, dropout=0.2)
```
"""

from __future__ import annotations

from collections.abc import Iterator

from tflint_perf.analysis import library_names, strategies
from tflint_perf.analysis.domain.context import Call
from tflint_perf.analysis.domain.events import Created
from tflint_perf.analysis.domain.objects import Kind
from tflint_perf.analysis.domain.signals import Api, Trigger
from tflint_perf.analysis.domain.values import MISSING, External, Unknown
from tflint_perf.analysis.program import Program
from tflint_perf.rule_api.costs import Fixed
from tflint_perf.rule_api.diagnosis import Diagnosis
from tflint_perf.rule_api.rule import Rule

# Each argument's position, if people pass it by position, and the value that cuDNN needs.
_NEEDED: dict[str, tuple[int | None, object]] = {
    "activation": (1, "tanh"),
    "recurrent_activation": (2, "sigmoid"),
    "use_bias": (3, True),
    "recurrent_dropout": (None, 0),
    "unroll": (None, False),
    "reset_after": (None, True),
}


def check(program: Program) -> Iterator[Diagnosis]:
    for event in program.of(Created):
        layer, arguments = event.instance, event.instance.arguments
        if layer.api not in ("LSTM", "GRU") or layer.cls or not (obstacles := list(_obstacles(arguments))):
            continue
        on_tpu = any(strategies.is_tpu(scope.strategy) for scope in layer.context.scopes)
        declined = arguments.keywords.get("use_cudnn", Unknown()).literal is False
        if not (on_tpu or declined or program.target(event.site).before((2, 0))):
            given = " and ".join(f"`{name}={value}`" for name, value in obstacles)
            needed = " and ".join(f"`{name}={_NEEDED[name][1]!r}`" for name, _ in obstacles)
            message = f"With {given}, this {layer.api} cannot use the cuDNN kernel on a GPU."
            message += f" If the model allows, use {needed}."
            yield Diagnosis(event.call, message, (), [event])


def _obstacles(arguments: Call) -> Iterator[tuple[str, str]]:
    for name, (position, needed) in _NEEDED.items():
        value = arguments.given(position, name)
        if isinstance(value, External):
            # Any other package's name is a setting whose value is out of sight.
            if value.name.startswith(("tf.", "keras.", "tfa.")) and library_names.last(value.name) != needed:
                yield name, value.name
        elif value is not None and value.literal is not MISSING and value.literal != needed:
            yield name, repr(value.literal)


RULE = Rule(
    "TFP022",
    "rnn-without-cudnn",
    check,
    [Trigger([Api("LSTM"), Api("GRU")], Kind.LAYER)],
    default=False,
    cost=Fixed("medium", "it shows only on an NVIDIA GPU"),
)
