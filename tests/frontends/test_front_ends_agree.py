import asyncio
import json

from editor import editing
from processes import flake8_findings, json_findings, pylint_findings, run_module
from sample_projects import MANY_FILES, MANY_FILES_FINDINGS, write

import tflint_perf


def column_in(encoding, unit, path, line, column):
    """A column from 1 in characters, as one from 0 in a host's units."""
    return len(MANY_FILES[path].split("\n")[line - 1][: column - 1].encode(encoding)) // unit


async def server_findings(root, names):
    async with editing(root) as editor:
        for name in names:
            editor.open(name)
        await editor.until(lambda: all(editor.versions.get(editor.uri(name)) == 1 for name in names))
        return sorted(
            (name, found.range.start.line + 1, found.range.start.character, found.code, found.message)
            for name in names
            for found in editor.diagnostics[editor.uri(name)]
        )


def test_every_front_end_gives_the_same_findings(project):
    write(project, MANY_FILES)
    names = [name for name in MANY_FILES if name.endswith(".py")]
    done = run_module("tflint_perf", "check", "--output-format=json")
    assert set(json_findings(done)) == MANY_FILES_FINDINGS

    flake8, pylint, server = [], [], []
    for found in json.loads(done.stdout)["findings"]:
        place, code, step = (found["path"], found["line"], found["column"]), found["code"], found["trail"][0]
        reason = f" {found['impact'].capitalize()} impact: {found['impact_reason']}." * bool(found["impact_reason"])
        message = found["message"] + reason
        one_line = f"{message} ({step['path']}:{step['line']}: {step['note']})"
        flake8.append((*place, code, one_line))
        pylint.append((*place[:2], column_in("utf-8", 1, *place), f"W73{code[-2:]}", found["rule"], one_line))
        server.append((*place[:2], column_in("utf-16-le", 2, *place), code, message))

    skipped = "tflint-perf: note: legacy/old.py: skipped, because it matches `exclude`\n"
    for jobs in ("-j1", "-j2"):
        assert flake8_findings(jobs, ".") == flake8
        assert pylint_findings(jobs, *names, stderr=skipped) == pylint
    assert asyncio.run(server_findings(project, names)) == server
    from_api = tflint_perf.check(".").findings
    assert {(f.path.relative_to(project).as_posix(), f.line, f.column, f.code) for f in from_api} == MANY_FILES_FINDINGS
