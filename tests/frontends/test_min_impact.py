"""What each front end does with a finding's impact."""

import asyncio
import dataclasses
import json
import re
from pathlib import Path

import pytest
from editor import editing
from flake8.options.parse_args import parse_args
from lsprotocol.types import DiagnosticSeverity
from processes import PYLINT, json_findings, run_module
from rated import sitecustomize
from sample_projects import FIT_LOOP, UNSCOPED, write

import tflint_perf
from tflint_perf.core.findings import IMPACTS, Finding, Fix, TrailStep
from tflint_perf.engine import Engine
from tflint_perf.frontends.flake8_plugin import Plugin
from tflint_perf.reporting import formats
from tflint_perf.reporting.terminal import Style
from tflint_perf.source.loading import load_document

ONE_LOW = "1 finding of low impact not shown; `--min-impact low` includes it."
SHOW_LOW = {"pyproject.toml": '[tool.tflint-perf]\nmin-impact = "low"\n'}


@pytest.fixture(autouse=True)
def rated(project, monkeypatch):
    monkeypatch.setattr(Engine, "check", sitecustomize.check)
    monkeypatch.setenv("PYTHONPATH", str(Path(sitecustomize.__file__).parent))
    write(project, {f"{impact}.py": UNSCOPED for impact in IMPACTS})


def names(output):
    return re.findall(r"^(?:\./)?(\w+)\.py:\d+:\d+", output, re.MULTILINE)


def changed(project):
    return {impact for impact in IMPACTS if (project / f"{impact}.py").read_text() != UNSCOPED}


def test_check_counts_low_findings_and_does_not_fail_on_them(project, cli):
    done = cli("check")
    assert (done.returncode, names(done.stdout), done.stdout.splitlines()[-1]) == (1, ["high", "medium"], ONE_LOW)
    assert "TFP002 unscoped-optimizer (high impact: why)" in done.stdout
    assert cli("check", "low.py").returncode == 0
    assert names(cli("check", "--min-impact=low").stdout) == ["high", "medium", "low"]
    assert "2 findings of low or medium impact not shown" in cli("check", "--min-impact=high").stdout
    done = cli("check", "--output-format=json")
    assert [each["impact"] for each in json.loads(done.stdout)["findings"]] == ["high", "medium"]
    assert done.stderr == f"note: {ONE_LOW}\n"


def test_the_setting_holds_for_its_folder_and_yields_to_the_option(project, cli):
    write(project, {"sub/low_b.py": UNSCOPED, "sub/pyproject.toml": SHOW_LOW["pyproject.toml"]})
    assert "sub/low_b.py" in cli("check").stdout and "\nlow.py" not in cli("check").stdout
    assert cli("check", "sub", "--min-impact=medium").returncode == 0
    done = cli("check", "--min-impact=hihg")
    assert (done.returncode, done.stderr) == (2, "error: --min-impact must be low, medium or high, not 'hihg'\n")


def test_an_unreadable_file_is_never_hidden(project, cli):
    write(project, {"low.py": FIT_LOOP + "def ("})
    done = cli("check", "low.py", "--min-impact=high")
    assert done.returncode == 1 and "TFP000" in done.stdout


def test_exit_zero_hides_findings_but_not_failures(cli):
    done = cli("check", "--exit-zero")
    assert (done.returncode, names(done.stdout)) == (0, ["high", "medium"])
    assert cli("check", "--exit-zero", "missing.py").returncode == 2


def test_statistics(project, cli):
    write(project, {"high_b.py": FIT_LOOP})
    done = cli("check", "--statistics")
    assert (done.returncode, names(done.stdout)) == (1, [])
    assert done.stdout.splitlines()[:2] == [
        "rule                       findings  high  medium  low  safe fixes  unsafe fixes",
        "TFP002 unscoped-optimizer         2     1       1    0           2             0",
    ]
    rows = json.loads(cli("check", "--statistics", "--output-format=json", "--min-impact=low").stdout)["statistics"]
    assert [(row["code"], row["findings"], row["low"]) for row in rows] == [("TFP002", 3, 1), ("TFP001", 1, 0)]
    assert cli("check", "--statistics", "--output-format=sarif").returncode == 2


def test_a_baseline_without_impacts_holds(project, cli):
    entry = {"code": "TFP002", "within": "", "source": "optimizer = tf.keras.optimizers.Adam()"}
    entries = [{"path": f"{impact}.py", **entry} for impact in IMPACTS]
    write(project, {"old.json": json.dumps({"format": "tflint-perf-baseline", "version": 1, "findings": entries})})
    for impact in IMPACTS:
        done = cli("check", "--baseline=old.json", f"--min-impact={impact}")
        assert (done.returncode, done.stdout) == (0, "No findings in 3 files (3 more in the baseline).\n")


def test_a_new_baseline_accepts_only_what_is_shown(cli):
    cli("check", "--write-baseline=new.json")
    assert cli("check", "--baseline=new.json").returncode == 0
    done = cli("check", "--baseline=new.json", "--min-impact=low", "--output-format=json")
    assert [found[0] for found in json_findings(done)] == ["low.py"]


@pytest.mark.parametrize("more", [(), ("--baseline=empty.json",)])
def test_fix_leaves_low_findings_alone(project, cli, more):
    write(project, {"empty.json": '{"format": "tflint-perf-baseline", "version": 1, "findings": []}'})
    assert cli("fix", "--diff", "low.py", *more).returncode == 0
    done = cli("fix", *more)
    assert (done.returncode, done.stdout.splitlines()[-1], changed(project)) == (0, ONE_LOW, {"high", "medium"})
    assert (cli("fix", "--min-impact=low", *more).returncode, changed(project)) == (0, set(IMPACTS))


def test_the_codemod_leaves_low_findings_alone(project):
    codemod = ("libcst.tool", "codemod", "--no-format", "-j1", "-x", "tflint_perf.frontends.codemod.Fix")
    assert ONE_LOW in run_module(*codemod, ".").stderr
    assert changed(project) == {"high", "medium"}
    run_module(*codemod, "--min-impact=low", "low.py")
    assert changed(project) == set(IMPACTS)


def test_the_api():
    report = tflint_perf.check(".")
    assert ([each.impact for each in report.findings], len(report.hidden)) == (["high", "medium"], 1)
    report = tflint_perf.check_source(UNSCOPED, "low.py", tflint_perf.Options(min_impact="low"))
    assert (len(report.findings), report.hidden) == (1, ())


def test_levels(cli):
    sarif = json.loads(cli("check", "--output-format=sarif", "--min-impact=low").stdout)["runs"][0]["results"]
    levels = {each["properties"]["impact"]: each["level"] for each in sarif}
    assert levels == {"high": "error", "medium": "warning", "low": "note"}
    github = cli("check", "--output-format=github", "--min-impact=low").stdout
    assert re.findall(r"::(\w+) .*file=(\w+)", github) == [("error", "high"), ("warning", "medium"), ("notice", "low")]
    assert "High impact: why." in github


@pytest.mark.parametrize("jobs", ["-j1", "-j2"])
@pytest.mark.parametrize("host", [("flake8", "--select=TFP"), PYLINT[:-1]], ids=["flake8", "pylint"])
def test_hosts_count_low_findings_once(project, host, jobs):
    write(project, {"low_b.py": UNSCOPED})
    done = run_module(*host, jobs, "low.py", "low_b.py")
    assert (done.returncode, names(done.stdout)) == (0, [])
    assert done.stderr == "tflint-perf: note: 2 findings of low impact not shown; `--min-impact low` includes them.\n"
    done = run_module(*host, jobs, "--min-impact=low", "low.py", "medium.py")
    assert (sorted(names(done.stdout)), done.stderr) == (["low", "medium"], "")


def test_a_comment_on_a_low_finding_is_not_unused(project):
    write(project, {"low.py": UNSCOPED.replace("Adam()", "Adam()  # pylint: disable=unscoped-optimizer")})
    done = run_module(*PYLINT, "--enable=useless-suppression", "low.py")
    assert (json.loads(done.stdout), done.stderr) == ([], "")

    write(project, {"low.py": (source := UNSCOPED.replace("Adam()", "Adam()  # noqa: TFP002"))})
    for more in ((), ("--disable-noqa",)):
        assert run_module("flake8", "--select=TFP", *more, "low.py").stdout == ""
    parse_args(["low.py"])
    assert [found[2][:6] for found in Plugin(None, source.splitlines(True), "low.py").run()] == ["TFP002"]


def test_the_editor(project):
    async def severities(*arguments):
        async with editing(project, *arguments) as editor:
            for impact in IMPACTS:
                editor.open(f"{impact}.py")
            await editor.until(lambda: len(editor.diagnostics) == 3)
            fixable = [impact for impact in IMPACTS if await editor.actions(f"{impact}.py", line=3)]
            return [each.severity for name in IMPACTS for each in editor.diagnostics[editor.uri(f"{name}.py")]], fixable

    levels = [DiagnosticSeverity.Information, DiagnosticSeverity.Warning, DiagnosticSeverity.Error]
    assert asyncio.run(severities()) == (levels[1:], ["medium", "high"])
    assert asyncio.run(severities("--min-impact=low")) == (levels, list(IMPACTS))


def test_the_findings_of_one_loop_are_one_block(project):
    path = project / "a.py"
    document = load_document(path, "for x in y:\n    a.predict(x)\n    b.predict(x)\n    c.fit(x)\nd.predict(x)\n")
    loop = (TrailStep(path, None, 1, 1, "the loop"),)
    first = Finding("TFP010", "predict", "Slow.", path, None, 2, 5, 2, 17, loop, Fix("safe", "Do.", ()), group="g")
    findings = [
        dataclasses.replace(first, line=5, end_line=5, column=1, end_column=13, trail=(), group=None, fix=None),
        first,
        dataclasses.replace(first, line=3, end_line=3, impact="high", impact_reason="64 calls"),
        Finding("TFP001", "fit", "Slower.", path, None, 4, 5, 4, 13, loop, no_fix_reason="No.", group="g"),
    ]
    block, other, _ = formats.render("text", findings, lambda _: document, Style()).split("\n\n")
    assert block.startswith("a.py:3:5: TFP010 predict (high impact: 64 calls)\n") and other.startswith("a.py:5:1")
    assert block.split("\n")[-10:] == [
        "  --> a.py:1: the loop",
        "  safe fix: Do.",
        "  also a.py:2:5: TFP010 predict (medium impact)",
        "    2 |     a.predict(x)",
        "      |     ^^^^^^^^^^^^",
        "  also a.py:4:5: TFP001 fit (medium impact)",
        "    Slower.",
        "    4 |     c.fit(x)",
        "      |     ^^^^^^^^",
        "    no fix: No.",
    ]


def test_github_is_told_where_the_annotations_that_it_drops_are(project):
    findings = [Finding("TFP001", "fit", "Slow.", project / "a.py", None, line, 1, line, 2) for line in range(1, 13)]
    notice, *annotations = formats.render("github", findings, lambda _: None, Style()).splitlines()
    assert notice.startswith("::notice ") and notice.endswith("leaves out 2:%0Aa.py:11: TFP001%0Aa.py:12: TFP001")
    assert len(annotations) == 12
    assert "::notice" not in formats.render("github", findings[:10], lambda _: None, Style())
