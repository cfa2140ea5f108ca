import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from processes import json_findings, run, run_module
from sample_projects import CLEAN, FIT_LOOP, MARKDOWN, MODEL, TRAIN_MIRRORED, notebook, write

import tflint_perf
from tflint_perf.engine import Engine
from tflint_perf.frontends.cli.dispatch import COMMANDS, main
from tflint_perf.frontends.cli.progress import ProgressBar
from tflint_perf.rule_api.rule import all_rules

AS_JSON = ("check", "--output-format=json")


def test_exit_statuses(project, cli):
    assert (cli("check").returncode, cli("check").stderr) == (0, "warning: no Python file or notebook to check\n")
    write(project, {"clean.py": CLEAN, "slow.py": FIT_LOOP})
    assert (cli("check", "clean.py").returncode, cli("check", "clean.py").stdout) == (0, "No findings in 1 file.\n")
    assert cli("check").returncode == 1
    assert cli("check", "--ignore", "fit-in-loop").returncode == 0
    assert cli("check", "--exclude", "slow.py", "slow.py").returncode == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("chekc", "unknown command 'chekc'; did you mean 'check'?"),
        ("check --selct TFP001", "unknown option '--selct'; did you mean '--select'?"),
        ("check --select TFP01O", "--select: unknown rule 'TFP01O'; did you mean 'TFP0"),
        ("check --ignore fit-loop", "did you mean 'fit-in-loop'?"),
        ("check --select ,", "the list is empty"),
        ("check --output-format jsno", "did you mean 'json'?"),
        ("check --tensorflow-version new", "--tensorflow-version: 'new' is not a version"),
        ("check --jobs many", "'many' is not a whole number"),
        ("check --config none.toml", "none.toml: cannot read the settings"),
        ("check --config none.toml --isolated", "not allowed with"),
        ("check missing.py", "missing.py: No such file"),
        ("check --stdin-filename a.py .", "needs - among the paths"),
        ("explain fit-in-lop", "did you mean 'fit-in-loop'?"),
        ("explain TFP001 TFP002", "unexpected argument 'TFP002'"),
    ],
)
def test_misuse_exits_2_with_one_line(cli, arguments, message):
    done = cli(*arguments.split())
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_help(cli, command):
    assert command in cli("--help").stdout
    done = cli(command, "--help")
    assert done.returncode == 0 and done.stdout.startswith(f"usage: tflint-perf {command}")


def test_options_may_come_between_paths_and_odd_names_after_two_dashes(project, cli):
    write(project, dict.fromkeys(("a.py", "b.py", "-c.py", "d.py"), FIT_LOOP))
    done = cli("check", "a.py", "--output-format=json", "b.py", "--", "-c.py")
    assert [found[0] for found in json_findings(done)] == ["-c.py", "a.py", "b.py"]


def test_stdin_stands_in_for_a_file_of_the_project(project, cli):
    write(project, {"model.py": CLEAN, "train.py": TRAIN_MIRRORED})
    named = cli(*AS_JSON, "-", "--stdin-filename=model.py", stdin=MODEL.encode())
    assert json_findings(named) == [("model.py", 5, 13, "TFP004")]
    assert json_findings(cli(*AS_JSON, "model.py")) == []
    assert json_findings(cli(*AS_JSON, "-", stdin=FIT_LOOP.encode())) == [("<stdin>", 6, 5, "TFP001")]
    assert json_findings(cli(*AS_JSON, "-", stdin=notebook(FIT_LOOP).encode())) == [("<stdin>.ipynb", 6, 5, "TFP001")]


def test_follow_trails(project, cli):
    write(project, {"model.py": MODEL, "train.py": TRAIN_MIRRORED})
    assert json_findings(cli(*AS_JSON, "train.py")) == []
    assert json_findings(cli(*AS_JSON, "train.py", "--follow-trails")) == [("model.py", 5, 13, "TFP004")]


def test_a_notebook_is_analysed_across_cells(project, cli):
    setup, loop = FIT_LOOP.split("for ")
    cells = ("!pip install x", setup, MARKDOWN, "print 'old'", "%%time\nfor " + loop.replace("model", "%time model"))
    write(project, {"a.ipynb": notebook(*cells)})
    findings = json.loads(cli(*AS_JSON).stdout)["findings"]
    assert [(f["code"], f["cell"], f["line"]) for f in findings] == [("TFP000", 4, 1), ("TFP001", 5, 3)]
    assert findings[1]["column"] == 11
    assert (findings[1]["trail"][0]["cell"], findings[1]["trail"][0]["line"]) == (5, 2)
    assert "a.ipynb:cell 5:3:11: TFP001" in cli("check").stdout


def test_a_notebook_in_another_language_is_not_skipped_silently(project, cli):
    write(project, {"a.ipynb": notebook(FIT_LOOP, metadata={"language_info": {"name": "R"}})})
    done = cli("check")
    assert done.returncode == 0 and "a.ipynb" in done.stderr and "language is R" in done.stderr


def test_explain(cli):
    listing = cli("explain").stdout.splitlines()
    assert [line.split()[:2] for line in listing] == [[rule.code, rule.name] for rule in all_rules()]
    page = cli("explain", "fit-in-loop").stdout
    assert page == cli("explain", "tfp001").stdout
    assert page.startswith("# TFP001 fit-in-loop\n") and page.endswith(all_rules()[1].page[-40:] + "\n")


@pytest.mark.parametrize(
    ("error", "status", "message"), [(KeyboardInterrupt, 130, ""), (KeyError("x"), 2, "internal error: KeyError")]
)
def test_whatever_stops_a_run_leaves_no_traceback(cli, monkeypatch, error, status, message):
    def fail(*arguments, **options):
        raise error

    monkeypatch.setattr(Engine, "check", fail)
    done = cli("check")
    assert done.returncode == status and message in done.stderr and "Traceback" not in done.stderr


def test_a_closed_pipe_is_quiet(project):
    reader, writer = os.pipe()
    os.close(reader)
    done = run_module("tflint_perf", "explain", capture_output=False, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, "")


def test_a_closed_stdout_still_gives_the_status(project, monkeypatch):
    write(project, {"a.py": FIT_LOOP})
    monkeypatch.setattr(sys, "stdout", None)
    assert main(["check"]) == 1
    sys.stdout.close()


def test_an_ascii_terminal_gets_escapes(project):
    write(project, {"a.py": FIT_LOOP.replace("(x, y)", "(x, y)  # é")})
    done = run_module("tflint_perf", "check", env={**os.environ, "PYTHONIOENCODING": "ascii"})
    assert done.returncode == 1 and "# \\xe9" in done.stdout


def test_a_check_with_nothing_to_parse_imports_nothing_slow(project):
    write(project, {"first.py": f"{CLEAN}print(1)\n"})
    run_module("tflint_perf", "check")  # The first run of all stores what the library models emit, which takes LibCST.
    write(project, {"a.py": CLEAN})
    script = "import sys; from tflint_perf.frontends.cli import main; main(['check']); print(*sys.modules)"
    loaded = set(run(sys.executable, "-c", script).stdout.split())
    assert "tflint_perf.engine" in loaded
    assert loaded.isdisjoint({"libcst", "tensorflow", "pathspec", "pygls", "pylint"})


def test_the_progress_bar_waits_and_then_cleans_up():
    quick, long = io.StringIO(), io.StringIO()
    for bar in (ProgressBar(quick, quiet_seconds=3600), ProgressBar(long, quiet_seconds=0)):
        bar(1, 2)
        bar(2, 2)
    drawn, erased = filter(None, long.getvalue().split("\r"))
    assert (quick.getvalue(), drawn[-3:], erased) == ("", "1/2", " " * len(drawn))


def test_python_api(project):
    write(project, {"a.py": FIT_LOOP})
    (finding,) = tflint_perf.check([project]).findings
    assert tflint_perf.check_source(FIT_LOOP, "a.py").findings == (finding,)
    assert tflint_perf.check("a.py", tflint_perf.Options(ignore=["TFP001"])).findings == ()
    with pytest.raises(tflint_perf.TflintPerfError, match="No such file"):
        tflint_perf.check("b.py")
    documented = (Path(__file__).parents[2] / "docs/api.md").read_text(encoding="utf-8")
    assert all(getattr(tflint_perf, name) and f"`{name}" in documented for name in tflint_perf.__all__)


def test_rule_docs_are_checked_for_drift(tmp_path):
    generate = (sys.executable, Path(__file__).parents[2] / "scripts/generate_rule_docs.py", "--docs", tmp_path)
    assert [run(*generate, *more).returncode for more in (["--check"], [], ["--check"])] == [1, 0, 0]
    write(tmp_path, {"rules/fit-in-loop.md": "edited", "rules/removed.md": ""})
    assert run(*generate, "--check").stderr.count("out of date") == 2
