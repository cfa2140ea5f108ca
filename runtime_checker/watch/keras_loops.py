"""The loops inside `fit` and `evaluate`, followed and cut through callbacks."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Sequence
from typing import Any

from .. import loops, patching, private, state
from ..comparing import clock, results
from ..cutting import aftermath
from ..cutting.policy import BATCHES, EPOCHS, EVALUATION, NOWHERE, Repetition
from ..protocol.records import Lines

running = state.Activity()
"""The `KerasCall` of the calls in progress."""
recorded = state.Activity()
"""The models of the calls that a profile follows by itself. It counts their steps more cheaply than callbacks would."""


def install(keras: Any) -> None:
    def begin_epoch(call: patching.Call) -> Any:
        if private.is_within_epoch(call.receiver):  # Keras 3 ends a `PyDataset`'s epoch only at its last batch.
            call.receiver.on_epoch_end()
        return call.proceed()

    def starts_afresh(call: patching.Call) -> Any:
        # Keras 2 would go on from the cut, whereas a whole epoch, like a new call of `fit`, ends at the last row.
        return call.proceed() or any(each.was_epoch_cut for each in running.all[-1:])

    with contextlib.suppress(ImportError, AttributeError):
        if (state.request.shorten or state.request.profile_seconds) and hasattr(keras, "ops"):
            patching.replace(private.sequence_adapter(keras), "on_epoch_begin", begin_epoch)
        elif state.request.comparable:
            patching.replace(private.array_adapter(keras), "should_recreate_iterator", starts_afresh)


def count_recorded_steps(steps: int) -> None:
    if running:
        running.outermost.steps += steps
        loops.count_step(training=True, steps=steps)


class KerasCall:
    """Those of one call. An epoch is cut by `stop_training`, which is taken back before the user's callbacks look."""

    def __init__(self, model: Any, stack: Sequence[Lines], epochs: int = 0) -> None:
        self._model = model
        self._site = stack[0] if stack else NOWHERE
        self.epochs = Repetition(EPOCHS, self._site, epochs)
        self._batches = self._evaluation = self.epochs
        self._stopped_the_epoch = False
        self.steps = 0
        self.steps_per_epoch: int | None = None
        self.evaluation_batches: int | None = None

    @property
    def was_epoch_cut(self) -> bool:
        return self._batches.was_cut

    def callbacks(self, keras: Any) -> tuple[Any, Any]:
        """One to put before the user's, and one after."""
        first, last = (each(self) for each in _callback_classes(keras))
        private.accept_tensor_logs(first)
        private.accept_tensor_logs(last)
        return first, last

    def begin_epoch(self, steps: int | None) -> None:
        if not self.epochs.iterations:
            loops.begin(self.epochs)
        self.epochs.iterations += 1
        self.steps_per_epoch = steps if steps and steps > 0 else None
        self._batches = Repetition(BATCHES, self._site, self.steps_per_epoch)
        loops.begin(self._batches)

    def end_batch(self, batch: int) -> None:
        self.steps += 1
        # With `steps_per_execution`, one call makes several steps, and `batch` is the last.
        self._batches.iterations = batch + 1
        results.keep(self._model.trainable_weights if self.steps == 1 and state.request.comparable else ())
        loops.count_step(training=True)
        loops.lap(self._batches)
        if not self._model.stop_training and loops.is_spent(self._batches):
            loops.cut(self._batches)
            self._stopped_the_epoch = self._model.stop_training = True

    def end_batches(self) -> None:
        loops.end(self._batches)
        if self._stopped_the_epoch:
            self._stopped_the_epoch = self._model.stop_training = False

    def end_epoch(self) -> None:
        loops.lap(self.epochs)
        if not self._model.stop_training and loops.is_spent(self.epochs):
            loops.cut(self.epochs)
            self._model.stop_training = True

    def begin_evaluation(self) -> None:
        self.end_batches()
        self._evaluation = Repetition(EVALUATION, self._site, self.evaluation_batches)
        loops.begin(self._evaluation)

    def end_test_batch(self) -> None:
        self._evaluation.iterations += 1
        loops.lap(self._evaluation)
        if not self._evaluation.was_cut and loops.is_spent(self._evaluation):
            loops.cut(self._evaluation)
            if hasattr(self._model, "stop_evaluating"):
                self._model.stop_evaluating = True

    def end_evaluation(self) -> None:
        loops.end(self._evaluation)

    def close(self) -> None:
        loops.end(self._evaluation)
        loops.end(self.epochs)

    def complete(self, history: Any) -> None:
        if self.epochs.was_cut and self.epochs.left:
            aftermath.pad_history(history, self.epochs.iterations, self.epochs.left)


@functools.cache
def _callback_classes(keras: Any) -> tuple[type, type]:
    class Ours(keras.callbacks.Callback):  # type: ignore[misc]
        def __init__(self, call: KerasCall) -> None:
            super().__init__()
            self._call = call

    class First(Ours):
        def on_test_begin(self, logs: Any = None) -> None:
            with clock.pause:
                self._call.begin_evaluation()

        def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
            with clock.pause:
                self._call.end_batches()
                results.note_loss("epoch loss", loops.training_steps, logs)

    class Last(Ours):
        def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
            with clock.pause:
                self._call.begin_epoch((self.params or {}).get("steps"))

        def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
            with clock.pause:
                self._call.end_batch(batch)

        def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
            with clock.pause:
                self._call.end_epoch()

        def on_test_batch_end(self, batch: int, logs: Any = None) -> None:
            with clock.pause:
                self._call.end_test_batch()

        def on_test_end(self, logs: Any = None) -> None:
            with clock.pause:
                self._call.end_evaluation()

    return First, Last
