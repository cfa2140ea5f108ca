import json
import re
from urllib.parse import unquote

import pytest
from sample_projects import FIT_LOOP, MANY_FILES, MANY_FILES_FINDINGS, MARKDOWN, notebook, write
from sarif_pydantic import Sarif

from tflint_perf.core.findings import Finding, Fix, TrailStep
from tflint_perf.reporting import formats, text
from tflint_perf.reporting.terminal import Style
from tflint_perf.source.loading import load_document

ODD_NAME = "a,b:c %0A\n::error::\x1b[2J\u202e.py"


def test_text_shows_a_frame_the_trail_and_the_fix(project):
    path = project / "a.py"
    document = load_document(path, "\nfor x in y:\n\t'模型'; m.fit(\n\t\tx)  # why\n")
    trail = (TrailStep(project / "b.ipynb", 2, 1, 1, "the loop"),)
    finding = Finding("TFP001", "fit-in-loop", "Slow.", path, None, 3, 8, 4, 5, trail, Fix("unsafe", "Fit once.", ()))
    assert text.render_finding(finding, document, Style()).split("\n") == [
        "a.py:3:8: TFP001 fit-in-loop (medium impact)",
        "  Slow.",
        "    |",
        "  2 | for x in y:",
        "  3 |     '模型'; m.fit(",
        "    |             ^^^^^^",
        "  4 |         x)  # why",
        "    |         ^^",
        "    |",
        "  --> b.ipynb:cell 2:1: the loop",
        "  unsafe fix: Fit once.",
    ]


def test_text_cuts_a_long_line_and_says_why_there_is_no_fix(project):
    path = project / "a.py"
    document = load_document(path, "a;" * 5000 + "m.fit()" + ";a" * 5000)
    finding = Finding("TFP001", "fit-in-loop", "Slow.", path, None, 1, 10001, 1, 10008, no_fix_reason="It breaks.")
    *_, code, marks, _, fix = text.render_finding(finding, document, Style()).split("\n")
    assert len(code) < 300 and code.index("m.fit()") == marks.index("^^^^^^^")
    assert fix == "  no fix: It breaks."


def test_colour_only_when_wanted(project, cli, monkeypatch):
    write(project, {"a.py": FIT_LOOP})
    plain = cli("check").stdout
    monkeypatch.setenv("FORCE_COLOR", "1")
    coloured = cli("check").stdout
    assert coloured != plain == re.sub("\x1b\\[[0-9;]*m", "", coloured)
    monkeypatch.setenv("NO_COLOR", "1")
    assert cli("check").stdout == plain


def test_json_has_the_documented_fields(project, cli):
    write(project, {"src/a.py": FIT_LOOP})
    (finding,) = json.loads(cli("check", "--output-format=json").stdout)["findings"]
    place = {"path": "src/a.py", "cell": None, "line": 6, "column": 5, "end_line": 6, "end_column": 20}
    assert finding.items() >= {"code": "TFP001", "rule": "fit-in-loop", **place}.items()
    others = {"code", "rule", "message", "impact", "impact_reason", "trail", "fix", "no_fix_reason"}
    assert finding.keys() - place.keys() == others
    assert finding["trail"][0].keys() == {"path", "cell", "line", "note"}


def test_an_independent_library_reads_the_sarif(project, cli):
    write(project, MANY_FILES)
    (run,) = Sarif.model_validate_json(cli("check", "--output-format=sarif").stdout).runs
    places = [(result, result.locations[0].physical_location) for result in run.results]
    found = {(at.artifact_location.uri, at.region.start_line, at.region.start_column, r.rule_id) for r, at in places}
    assert found == MANY_FILES_FINDINGS
    for result in run.results:
        rule = run.tool.driver.rules[result.rule_index]
        assert rule.id == result.rule_id and rule.name in rule.help.markdown
    assert run.results[0].related_locations[0].physical_location.artifact_location.uri == "train.py"
    for result in run.results:
        assert re.findall(r"\]\((\d+)\)", result.message.text) == [str(each.id) for each in result.related_locations]
        flow = [
            step["location"] for step in result.model_dump(by_alias=True)["codeFlows"][0]["threadFlows"][0]["locations"]
        ]
        assert len(flow) == len(result.related_locations) + 1


def test_annotations_point_into_a_notebooks_json_from_the_checkouts_root(project, cli, monkeypatch):
    content = notebook(MARKDOWN, FIT_LOOP)
    write(project, {"a.ipynb": content})
    line = next(n for n, each in enumerate(content.split("\n"), start=1) if "model.fit(x, y)" in each)
    monkeypatch.setenv("GITHUB_WORKSPACE", str(project.parent))
    expected = f"title=TFP001 fit-in-loop,file=project/a.ipynb,line={line},endLine={line}::Cell 2, line 6: "
    assert cli("check", "--output-format=github").stdout.partition(" ")[2].startswith(expected)
    (result,) = json.loads(cli("check", "--output-format=sarif").stdout)["runs"][0]["results"]
    assert result["locations"][0]["physicalLocation"]["region"] == {"startLine": line}


@pytest.mark.parametrize("output_format", formats.FORMATS)
def test_users_text_stays_text(project, cli, output_format):
    write(project, {ODD_NAME: FIT_LOOP.replace("(x, y)", "(x, y)  # \x1b]0;title\x07\x9b\u202e")})
    output = cli("check", f"--output-format={output_format}").stdout
    assert "TFP001" in output and output.replace("\n", "").isprintable() and "\n::error" not in output
    if output_format == "github":
        assert output.count("\n") == 1 and "file=a%2Cb%3Ac %250A%0A%3A%3Aerror" in output
    if output_format == "json":
        assert json.loads(output)["findings"][0]["path"] == ODD_NAME
    if output_format == "sarif":
        location = json.loads(output)["runs"][0]["results"][0]["locations"][0]["physicalLocation"]
        assert unquote(location["artifactLocation"]["uri"]) == ODD_NAME


def test_code_in_a_sarif_message_is_neither_a_link_nor_a_placeholder(project):
    finding = Finding("TFP001", "fit-in-loop", "`nets[0](1)` and {0}", project / "a.py", None, 1, 1, 1, 2)
    log = json.loads(formats.render("sarif", [finding], lambda path: None, Style()))
    assert log["runs"][0]["results"][0]["message"]["text"] == r"`nets\[0\](1)` and {{0}}"
