"""Says why a run went wrong, and what the user can do about it."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable
from pathlib import Path

from tflint_perf.confirming.protocol import Crash, Cut, Lines
from tflint_perf.confirming.session.run import Run
from tflint_perf.core.paths import display_path

_MESSAGE_LINES = 6
_MISSING_DATA = ("FileNotFoundError", "NotFoundError")
_MOST_PATHS = 3


def describe_trouble(run: Run, name: Callable[[Lines], str], *, length_option: str | None = None) -> str | None:
    """Why the script did not run to its end, with its own last lines.

    `length_option` is the command's option for a longer run, if it has one. Such a command also has `--timeout`.
    """
    advice = None
    if run.ending == "crashed" and run.crash is not None:
        crash = run.crash
        message = [line for line in crash.message.splitlines() if line.strip()][:_MESSAGE_LINES] or [""]
        lines = [f"the script stopped{f' at {name(crash.stack[0])}' if crash.stack else ''}"]
        lines += [f"  {crash.error}: {message[0]}".rstrip(": "), *(f"  {line}" for line in message[1:])]
        lines += [f"  called from {name(site)}" for site in crash.stack[1:4]]
        advice = _advice(run, crash, name, length_option)
    elif run.ending == "timed-out":
        where = f" at {name(run.stuck_at[0])}" if run.stuck_at else ""
        lines = [f"the script was still running{where} after {run.seconds:.0f} s"]
        opening = "Raise --timeout, or give" if length_option else "Give"
        advice = f"{opening} the script less data with arguments after `--`."
    elif run.ending == "interrupted":
        return "interrupted; these verdicts rest on what had been seen"
    else:
        return None
    if run.output:
        lines += ["Its last output:", *(f"  | {line}" for line in run.output)]
    return "\n".join([*lines, advice] if advice else lines)


def describe_denials(run: Run) -> str | None:
    if not run.denied:
        return None
    paths = run.denied[:_MOST_PATHS]
    options = " ".join(dict.fromkeys(f"--allow-write {shlex.quote(display_path(_to_allow(path)))}" for path in paths))
    return (
        f"The guard denied a write to {', '.join(map(display_path, paths))}. To let it happen for real, pass {options}"
    )


def _to_allow(path: Path) -> Path:
    """The kernel can allow a new file only by its folder."""
    return path.parent if path.suffix and not path.exists() else path


def _advice(run: Run, crash: Crash, name: Callable[[Lines], str], length_option: str | None) -> str | None:
    if missing := re.match(r"No module named '([^'.]+)", crash.message):
        if home := _home_of(missing[1], crash):
            return (
                f"'{missing[1]}' is the project's own. Run from {display_path(home)} with -m MODULE, "
                "or put that folder on PYTHONPATH."
            )
        skipped = " A notebook's own installs are skipped." if run.skipped else ""
        return f"Name the environment that the script runs in with --python.{skipped}"
    if run.denied:
        return describe_denials(run)
    if cuts := [cut for cut in run.of(Cut) if cut.stack]:
        remedy = f"; {length_option} lengthens it" if length_option else ""
        return f"The smoke run had cut {name(cuts[-1].stack[0])} short, which may be the cause{remedy}."
    if crash.error in _MISSING_DATA or "No such file" in crash.message:
        return "Run it from the folder that it expects, or name its data with arguments after `--`."
    if crash.error == "SystemExit":
        return "Arguments after `--` go to the script."
    return None


def _home_of(package: str, crash: Crash) -> Path | None:
    """The folder of the project that holds a package or module."""
    above = [Path.cwd(), *(crash.stack[-1].path.parents[:4] if crash.stack else ())]
    folders = (each for folder in above for each in (folder, folder / "src"))
    return next(
        (each for each in folders if (each / f"{package}.py").is_file() or any((each / package).glob("*.py"))), None
    )
