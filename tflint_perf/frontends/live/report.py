"""What `watch()` found, in each of its forms."""

from __future__ import annotations

import json
import sys

from tflint_perf.confirming.profile import page, saved, text
from tflint_perf.confirming.profile.results import Profile
from tflint_perf.reporting.terminal import Style


class ProfileReport:
    """`str()` gives the text, and a notebook shows it as HTML."""

    def __init__(self, profile: Profile, title: str) -> None:
        self._profile, self._title = profile, title

    def to_json(self) -> str:
        """What `tflint-perf profile --output-format json` prints."""
        return json.dumps(saved.to_json(self._profile), indent=2) + "\n"

    def to_html(self) -> str:
        """A page that needs no other file."""
        return page.render_page(self._profile, self._title)

    def __str__(self) -> str:
        return text.render(self._profile, Style())

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return page.render_fragment(self._profile)

    def show(self) -> None:
        """Displays it in a notebook, and prints it anywhere else."""
        shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
        if hasattr(shell, "kernel"):
            sys.modules["IPython.display"].display(self)
        else:
            style, encoding = Style.for_stream(sys.stdout), getattr(sys.stdout, "encoding", None) or "utf-8"
            rendered = text.render(self._profile, style, encoding=encoding)
            print(f"\n{rendered.encode(encoding, 'backslashreplace').decode(encoding)}", end="", flush=True)
