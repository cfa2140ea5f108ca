"""Loaded through PYTHONPATH. It gives each finding the impact that its file is named after, such as `low.py`.

So the tests of the front ends do not depend on how the analysis rates a program.
"""

import dataclasses

from tflint_perf.engine import Engine

_check = Engine.check


def check(self, *arguments, **options):
    report = _check(self, *arguments, **options)
    rated = (
        dataclasses.replace(each, impact=each.path.stem.split("_")[0], impact_reason="why") for each in report.findings
    )
    return dataclasses.replace(report, findings=tuple(rated))


if __name__ == "sitecustomize":
    Engine.check = check
