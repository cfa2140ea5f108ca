"""How long `profile` takes, beyond TensorFlow's import, on a script that would train for hours.

    python benchmarks/profile_time.py PYTHON_WITH_TENSORFLOW

The script has three phases: `fit` with validation, a custom loop, and inference row by row. Exits with 1 if the median
is over the allowance.
"""

import argparse
import json
import statistics
import sys
import tempfile
from pathlib import Path

from confirm_time import timed

ALLOWANCE = 25
ROUNDS = 3
SCRIPT = """\
import numpy as np
import tensorflow as tf

x, y = np.random.rand(60_000, 256).astype("float32"), np.random.rand(60_000, 1).astype("float32")
model = tf.keras.Sequential([tf.keras.Input((256,)), tf.keras.layers.Dense(512, "relu"), tf.keras.layers.Dense(1)])
model.compile("adam", "mse")
model.fit(x, y, epochs=2_000, validation_split=0.05)

optimizer = tf.keras.optimizers.SGD()
for epoch in range(200):
    for rows, labels in tf.data.Dataset.from_tensor_slices((x, y)).batch(32):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((model(rows) - labels) ** 2)
        optimizer.apply_gradients(zip(tape.gradient(loss, model.trainable_weights), model.trainable_weights))

for row in x:
    model.predict(row[None], verbose=0)
model.save("model.keras")
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("python", type=lambda name: str(Path(name).absolute()))
    python = parser.parse_args().python
    extras = []
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "train.py").write_text(SCRIPT)
        profile = [sys.executable, "-m", "tflint_perf", "profile", "train.py", "--python", python]
        for _ in range(ROUNDS):
            importing, _ = timed([python, "-c", "import os, tensorflow as tf; tf.keras.Model; os._exit(0)"], folder)
            profiling, result = timed([*profile, "--no-cache", "--output-format", "json"], folder)
            report = json.loads(result.stdout or "{}")
            if len(report.get("phases", ())) != 3 or (report["total_seconds"] or 0) < 7200:
                sys.exit(f"three phases and hours of training were not found:\n{result.stdout}{result.stderr}")
            extras.append(profiling - importing)
            print(f"import {importing:.1f} s, profile {profiling:.1f} s, for {report['total_seconds'] / 3600:.0f} h")
    extra = statistics.median(extras)
    print(f"median beyond the import: {extra:.1f} s (allowance {ALLOWANCE} s)")
    return int(extra > ALLOWANCE)


if __name__ == "__main__":
    sys.exit(main())
