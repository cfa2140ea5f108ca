"""How much memory is free on one of TensorFlow's GPUs, which TensorFlow itself does not say."""

from __future__ import annotations

import os
import subprocess

_DEFAULT_MEGABYTES = 2048
_QUERY = ["nvidia-smi", "--query-gpu=index,uuid,name,memory.free", "--format=csv,noheader,nounits"]


def free_megabytes(number: int, name: str) -> int:
    """`number` counts the GPUs that CUDA shows to this process, whereas `nvidia-smi` lists all of the machine's."""
    try:
        output = subprocess.run(_QUERY, capture_output=True, text=True, timeout=20, check=True).stdout
        rows = [[field.strip() for field in line.split(",")] for line in output.splitlines()]
        shown = os.environ.get("CUDA_VISIBLE_DEVICES")
        key = shown.split(",")[number].strip() if shown else str(number)
        # CUDA numbers the fastest first, so an index holds only among GPUs of one model.
        alike = [row for row in rows if row[2] == name] or rows
        is_in_order = len(alike) == len(rows) or os.environ.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID"
        chosen = [row for row in alike if row[1].startswith(key) or (is_in_order and row[0] == key)]
        return min(int(row[3]) for row in chosen or alike)
    except (OSError, ValueError, IndexError, subprocess.SubprocessError):
        return _DEFAULT_MEGABYTES
