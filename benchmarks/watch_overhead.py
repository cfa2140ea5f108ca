"""How much `watch()` slows a traced step of about 10 ms, an eager step and a `fit`, and whether the weights change.

    python benchmarks/watch_overhead.py PYTHON_WITH_TENSORFLOW

Two processes train the same model in turns of a fraction of a second, so that both meet the same load on the machine.
One is watched, and then the other, which cancels any difference between the processes themselves. The first turns of
a block hold its start-up, which is reported apart. Exits with 1 if a step is over the allowance, or weights differ.
"""

import argparse
import contextlib
import hashlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ALLOWANCE = 0.03
WORKLOADS = ("traced", "eager", "fit")
STEPS_IN_A_TURN = {"traced": 15, "eager": 6, "fit": 50}
OPENING_TURNS = 12
CHECKOUT = Path(__file__).resolve().parent.parent


class Turns:
    """The worker's side: reports the turn that has ended, and waits for the next."""

    def __init__(self):
        self.began = None

    def next(self):
        if self.began:
            say([time.perf_counter() - self.began[0], time.process_time() - self.began[1]])
        if not sys.stdin.readline():
            os._exit(1)
        self.began = time.perf_counter(), time.process_time()


def say(value):
    print("@", json.dumps(value), flush=True)


def train(workload, turns, block):
    import numpy as np
    import tensorflow as tf

    tf.keras.utils.set_random_seed(0)
    steps, (rows, width) = STEPS_IN_A_TURN[workload], (128, 512) if workload == "traced" else (32, 64)
    layers = [tf.keras.layers.Dense(width, activation="relu") for _ in range(3)]
    model = tf.keras.Sequential([tf.keras.Input((width,)), *layers, tf.keras.layers.Dense(1)])
    model.compile(tf.keras.optimizers.SGD(1e-3), "mse")
    x, y = (np.random.rand(rows * steps, size).astype("float32") for size in (width, 1))
    batch, clock = (tf.constant(x[:rows]), tf.constant(y[:rows])), Turns()

    def step(features, labels):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((model(features) - labels) ** 2)
        model.optimizer.apply_gradients(zip(tape.gradient(loss, model.trainable_weights), model.trainable_weights))  # noqa: B905

    run = tf.function(step) if workload == "traced" else step
    pause = tf.keras.callbacks.LambdaCallback(on_epoch_begin=lambda *_: clock.next())
    model.fit(x, y, batch_size=rows, verbose=0) if workload == "fit" else run(*batch)
    entering = time.perf_counter()
    with block() as watching:
        outside = time.perf_counter() - entering
        say("ready")
        if workload == "fit":
            model.fit(x, y, batch_size=rows, epochs=turns, shuffle=False, verbose=0, callbacks=[pause])
        for _ in range(turns * (workload != "fit")):
            clock.next()
            for _ in range(steps):
                run(*batch)
        clock.next()
    outside += time.perf_counter() - clock.began[0]
    if watching and json.loads(watching.report.to_json())["steps"] != turns * steps - 1:
        sys.exit(f"not every step was watched:\n{watching.report}")
    say([outside, hashlib.sha256(b"".join(each.tobytes() for each in model.get_weights())).hexdigest()])


def work(number, turns):
    import tflint_perf

    for workload in WORKLOADS:
        for watched in (0, 1):
            train(
                workload,
                turns,
                (lambda: tflint_perf.watch(show=False)) if watched == number else contextlib.nullcontext,
            )


def hear(worker):
    line = next((line for line in worker.stdout if line.startswith("@ ")), None)
    return json.loads(line[2:]) if line else sys.exit("a worker failed")


def ask(worker):
    print(file=worker.stdin, flush=True)
    return hear(worker)


def measure(watched, plain, turns):
    """The ratios of wall time and of CPU time, the start-up in seconds, a step's seconds, and whether weights agree."""
    hear(watched), hear(plain)
    times = {watched: [], plain: []}
    for turn in range(turns):
        for worker in (watched, plain) if turn % 2 else (plain, watched):
            times[worker].append(ask(worker))
    (outside, weights), (_, plain_weights) = ask(watched), ask(plain)
    pairs = list(zip(times[watched], times[plain], strict=True))
    opening, steady = pairs[:OPENING_TURNS], pairs[OPENING_TURNS:]
    return (
        statistics.median(mine[0] / other[0] for mine, other in steady),
        sum(mine[1] for mine, _ in steady) / sum(other[1] for _, other in steady),
        outside + sum(mine[1] - other[1] for mine, other in opening),
        statistics.median(other[0] for _, other in steady),
        weights == plain_weights,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("python", type=lambda name: str(Path(name).absolute()))
    parser.add_argument("--turns", type=int, default=60, help="for each process and half (default: %(default)s)")
    args = parser.parse_args()
    failed = False
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        site, script = Path(folder, "site-packages"), shutil.copy(__file__, folder)
        shutil.copytree(CHECKOUT / "tflint_perf", site / "tflint_perf")
        for part in ("rules", "runtime_checker"):
            shutil.copytree(CHECKOUT / part, site / "tflint_perf" / part)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        environment = {**os.environ, "PYTHONPATH": str(site), "TF_CPP_MIN_LOG_LEVEL": "3"}
        commands = ([args.python, script, "--worker", str(number), str(args.turns)] for number in (0, 1))
        first, second = (stack.enter_context(subprocess.Popen(each, env=environment, **pipes)) for each in commands)
        for workload in WORKLOADS:
            walls, cpus, starts, turn_seconds, equal = zip(
                measure(first, second, args.turns), measure(second, first, args.turns), strict=True
            )
            wall, cpu = statistics.geometric_mean(walls) - 1, statistics.geometric_mean(cpus) - 1
            print(
                f"{workload:7} {statistics.mean(turn_seconds) / STEPS_IN_A_TURN[workload] * 1000:5.1f} ms a step: "
                f"{wall:+.1%} wall time, {cpu:+.1%} CPU time, {statistics.mean(starts):.1f} s to start and report; "
                f"weights {'equal' if all(equal) else 'DIFFER'}",
                flush=True,
            )
            failed |= wall > ALLOWANCE or not all(equal)
    return int(failed)


if __name__ == "__main__":
    sys.exit(work(*map(int, sys.argv[2:])) if sys.argv[1:2] == ["--worker"] else main())
