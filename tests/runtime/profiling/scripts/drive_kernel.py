"""Runs the cells in cells.json in a real Jupyter kernel, and saves what each showed, in order."""

import json
import tempfile
from pathlib import Path

from jupyter_client.manager import KernelManager

outputs = {}
with tempfile.TemporaryDirectory() as sockets:
    manager = KernelManager(transport="ipc", ip=f"{sockets}/kernel", connection_file=f"{sockets}/connection.json")
    manager.start_kernel()
    client = manager.client()
    try:
        client.start_channels()
        client.wait_for_ready(timeout=120)
        for name, source in json.loads(Path("cells.json").read_text()).items():
            heard = []
            reply = client.execute_interactive(source, timeout=300, output_hook=heard.append, stop_on_error=False)
            shown = [(each["msg_type"], each["content"]) for each in heard]
            outputs[name] = {"reply": reply["content"], "shown": [each for each in shown if "execut" not in each[0]]}
            outputs[name]["result"] = next((c["data"]["text/plain"] for kind, c in shown if "result" in kind), None)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
Path("outputs.json").write_text(json.dumps(outputs))
