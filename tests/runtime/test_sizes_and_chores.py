"""`confirm` for TFP023 to TFP030, with the mistakes that only a run can show."""

import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.tensorflow

SCRIPT = Path(__file__).with_name("scripts") / "sizes_and_chores.py"


@pytest.mark.parametrize("python", ["tf_python", "tf215_python"], indirect=True)
def test_each_is_confirmed_or_seen(project, python):
    lines = enumerate(SCRIPT.read_text().splitlines(), start=1)
    marks = ((number, re.search(r"# (expect|seen): (\S+)", line)) for number, line in lines)
    expected = {(number, mark[2], "confirmed", mark[1] == "expect") for number, mark in marks if mark}
    report = project.confirm(project.add(SCRIPT), python, "--extend-select", "eager-inference")
    found = {(each["line"], each["rule"], each["verdict"], each["predicted"]) for each in report["findings"]}
    assert found == expected, report
