"""An abstract interpreter for Python on LibCST trees. What library calls do is left to `analysis.models`."""
