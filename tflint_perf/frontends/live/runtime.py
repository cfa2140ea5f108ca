"""The runtime checker's modules, under the one name that both Python and mypy find."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # mypy sees the folder where it lies in the checkout, not where it is installed.
    from runtime_checker import live, sites
else:
    from tflint_perf.runtime_checker import live, sites

__all__ = ["live", "sites"]
