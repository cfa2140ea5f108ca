"""Frees deep stacks while the sampler runs finalisers. On Python 3.11 that crashes a sampler that lets garbage be
collected while it reads frames, in most runs."""

import gc
import threading
import time

from tflint_perf.runtime_checker.profiling.sampler import Sampler

main = threading.get_ident()
paused_at = None


class Garbage:
    def __init__(self):
        self.cycle = self

    def __del__(self):
        global paused_at
        if threading.get_ident() != main and paused_at != len(samples):
            paused_at = len(samples)
            time.sleep(0.002)


def descend(depth):
    if depth:
        return descend(depth - 1)
    Garbage()
    return time.sleep(0.0003)


def overwrite(depth, *padding):
    return overwrite(depth - 1, *padding) if depth else None


samples, errors = [], []
sampler = Sampler(lambda: main, lambda sample, seconds: samples.append(seconds))
sampler.period = 0.0005
gc.set_threshold(50)
sampler.start(lambda: None, errors.append)
for _ in range(2000):
    descend(400)
    overwrite(400)
sampler.stop()
assert (errors, gc.get_threshold()[0]) == ([], 50)
assert len(samples) > 10
