import codecs
import json

import pytest
from processes import json_findings, run_module
from sample_projects import FIT_LOOP, write

from tflint_perf.source.loading import MAX_SCRIPT_SIZE

HARMLESS = {
    "bom": codecs.BOM_UTF8 + b"#\n" + FIT_LOOP.encode(),
    "cookie": ("# coding: latin-1 é\n" + FIT_LOOP).encode("latin-1"),
    "crlf": ("#\n" + FIT_LOOP).replace("\n", "\r\n"),
    "cr": ("#\n" + FIT_LOOP).replace("\n", "\r"),
    "tabs": "#\n" + FIT_LOOP.replace("    ", "\t" * 4),
    "non-ascii": "# \u2028\f😀\n" + FIT_LOOP.replace("model", "模型"),
    "no final newline": "#\n" + FIT_LOOP.rstrip(),
    "newer syntax": 'type Pair[T = int] = tuple[T, T]; label = t"{a["b"]}"\n' + FIT_LOOP,
}
UNREADABLE = {
    "Python 2": FIT_LOOP + 'print "done"\n',
    "syntax error": FIT_LOOP + "def (:\n",
    "non-printable character": FIT_LOOP.replace("import ", "import\xa0"),
    "binary": FIT_LOOP.encode() + b"\0\x01\xff",
    "UTF-16": FIT_LOOP.encode("utf-16"),
    "not valid utf-8": FIT_LOOP.encode() + b"name = '\xe9'\n",
    "unknown encoding": "# coding: klingon\n" + FIT_LOOP,
    "larger than the limit": FIT_LOOP + "#" * MAX_SCRIPT_SIZE,
    "nested": FIT_LOOP + "x = " + "a or " * 100_000 + "a\n",
}


@pytest.mark.parametrize("form", HARMLESS)
def test_harmless_forms_give_the_findings_of_a_clean_file(project, cli, form):
    write(project, {"a.py": HARMLESS[form]})
    assert json_findings(cli("check", "--output-format=json")) == [("a.py", 7, 5, "TFP001")]


def test_each_unreadable_file_is_one_finding_and_the_rest_is_checked(project):
    write(project, {f"bad/{cause}.py": content for cause, content in UNREADABLE.items()})
    write(project, {"bad/not valid JSON.ipynb": FIT_LOOP, "good.py": FIT_LOOP})
    (project / "bad/loop").symlink_to(project)
    done = run_module("tflint_perf", "check", "--output-format=json")
    *bad, good = json.loads(done.stdout)["findings"]
    assert (done.returncode, good["path"], good["code"]) == (1, "good.py", "TFP001")
    causes = [found["path"].removeprefix("bad/").partition(".")[0] for found in bad]
    assert causes == sorted([*UNREADABLE, "not valid JSON"])
    assert all(
        found["code"] == "TFP000" and cause in found["message"] for found, cause in zip(bad, causes, strict=True)
    )
    for output_format in ("text", "sarif", "github"):
        done = run_module("tflint_perf", "check", f"--output-format={output_format}")
        assert (done.returncode, done.stderr) == (1, "")
