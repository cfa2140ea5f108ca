import pytest
from processes import flake8_findings, pylint_findings, run_module
from sample_projects import CLEAN, FIT_LOOP, MODEL, SERIAL_MAP, TRAIN_MIRRORED, write

from tflint_perf.engine import Engine, workers
from tflint_perf.frontends.hosted import HostedRun


def flake8_codes(*arguments):
    return [found[3] for found in flake8_findings(*arguments, "a.py")]


def pylint_ids(*arguments):
    return [found[3] for found in pylint_findings(*arguments, "a.py")]


@pytest.mark.parametrize("on_disk", [{}, {"model.py": CLEAN}])
def test_hosts_lint_the_unsaved_buffer_within_its_project(project, on_disk):
    write(project, {"train.py": TRAIN_MIRRORED, **on_disk})
    (from_flake8,) = flake8_findings("--stdin-display-name=model.py", "-", input=MODEL)
    (from_pylint,) = pylint_findings("--from-stdin", "model.py", input=MODEL)
    assert from_flake8[:4] == ("model.py", 5, 13, "TFP004")
    assert from_pylint[:5] == ("model.py", 5, 12, "W7304", "sparse-allreduce")
    assert "(train.py:" in from_flake8[-1]


def test_hosts_count_columns_in_a_latin_1_file(project):
    source = "# coding: latin-1\n" + FIT_LOOP.replace("    model.fit", "    'é'; model.fit")
    write(project, {"a.py": source.replace("\n", "\r\n").encode("latin-1")})
    assert [found[1:3] for found in flake8_findings("a.py")] == [(7, 10)]
    assert [found[1:3] for found in pylint_findings("a.py")] == [(7, 10)]
    assert [found[1:3] for found in pylint_findings("--from-stdin", "a.py", input=source)] == [(7, 10)]


def test_flake8s_own_selection_and_suppression(project):
    write(project, {"a.py": FIT_LOOP.replace("fit(x, y)", "fit(x, y)  # noqa: TFP001")})
    assert flake8_codes() == []
    assert flake8_codes("--disable-noqa") == ["TFP001"]
    assert flake8_codes("--disable-noqa", "--extend-ignore=TFP001") == []


def test_pylints_own_selection_and_suppression(project):
    write(project, {"a.py": FIT_LOOP})
    assert pylint_ids("--disable=W7301") == []
    write(project, {"a.py": FIT_LOOP.replace("    model.fit", "    # pylint: disable-next=fit-in-loop\n    model.fit")})
    assert pylint_ids("--enable=useless-suppression,unknown-option-value") == []


def test_opt_in_rules_stay_off_until_asked(project):
    write(project, {"a.py": SERIAL_MAP, "b.py": ""})
    assert flake8_codes("--select=TFP") == flake8_codes("--ignore=E501") == pylint_ids() == []
    assert flake8_codes("--extend-select=TFP019", "-j2", "b.py") == ["TFP019"]
    assert pylint_ids("--enable=serial-map", "-j2", "b.py") == ["W7319"]
    write(project, {"pyproject.toml": '[tool.tflint-perf]\nextend-select = ["serial-map"]'})
    assert (flake8_codes(), pylint_ids(), pylint_ids("--disable=serial-map")) == (["TFP019"], ["W7319"], [])


def test_bad_settings_do_not_abort_the_host(project):
    write(project, {"a.py": "import os\n", "pyproject.toml": "[tool.tflint-perf]\nselct = []"})
    output = run_module("flake8", "a.py").stdout
    assert "F401" in output and "TFP000" in output and "did you mean 'select'" in output
    assert pylint_ids("--enable=unused-import") == ["W0611", "W7300"]


def test_an_internal_error_becomes_a_finding(project, monkeypatch):
    monkeypatch.setattr(Engine, "check", lambda *arguments, **options: 1 / 0)
    (finding,) = HostedRun((), (), host_reads_noqa=True).check("a.py", FIT_LOOP)
    assert finding.code == "TFP000" and "internal error: ZeroDivisionError" in finding.message


@pytest.mark.parametrize("findings", [flake8_findings, pylint_findings])
def test_a_second_run_takes_its_results_from_the_cache(project, findings, monkeypatch):
    write(project, {"model.py": MODEL, "train.py": TRAIN_MIRRORED})
    assert len(findings("model.py")) == 1
    monkeypatch.setattr(workers, "analyse", lambda *arguments: 1 / 0)
    assert [finding.code for finding in HostedRun((), (), host_reads_noqa=True).check("model.py", MODEL)] == ["TFP004"]


def test_a_run_parses_each_file_once(project, monkeypatch):
    import libcst

    parsed = []

    def parse_module(text, *arguments, real=libcst.parse_module):
        parsed.append(text)
        return real(text, *arguments)

    monkeypatch.setattr(libcst, "parse_module", parse_module)
    files = {"model.py": MODEL, "train.py": TRAIN_MIRRORED}
    write(project, files)
    run = HostedRun((), (), host_reads_noqa=True)
    assert [len(run.check(name, text)) for name, text in files.items()] == [1, 0]
    assert len(parsed) == len(set(parsed)) >= 2
