"""The request, messages and observations that `runtime_checker/protocol/` defines for both processes."""

# ruff: noqa: F403
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # mypy sees the folder where it lies in the checkout, not where it is installed.
    from runtime_checker.protocol.comparison import *
    from runtime_checker.protocol.messages import *
    from runtime_checker.protocol.observations import *
    from runtime_checker.protocol.recording import *
    from runtime_checker.protocol.records import *
    from runtime_checker.protocol.request import *
else:
    from tflint_perf.runtime_checker.protocol.comparison import *
    from tflint_perf.runtime_checker.protocol.messages import *
    from tflint_perf.runtime_checker.protocol.observations import *
    from tflint_perf.runtime_checker.protocol.recording import *
    from tflint_perf.runtime_checker.protocol.records import *
    from tflint_perf.runtime_checker.protocol.request import *
