"""Measures where a program's time goes.

Hooks (`calls`, `keras_loops`) tell the `recorder` when each model call begins and ends, which divides the time into
exactly timed segments. The `sampler` says what Python was doing within them, and short runs of TensorFlow's own
profiler (`op_trace`) say what the graphs were doing. The `ledger` adds the segments up, loop by loop. The result is a
`Recording`, which `tflint_perf.confirming.profile` turns into costs.
"""
