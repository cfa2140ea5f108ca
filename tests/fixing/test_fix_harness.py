"""Every fixture's fixes parse, remove their findings, add no other, and change nothing when run again."""

import ast
import json
import random
import re
from collections import Counter

import pytest
import transformations
from fixture_fixes import apply, fixed_forms, plan_for
from fixture_programs import EXPECTATION, all_programs, write_project
from pyflakes.checker import Checker
from pyflakes.messages import UndefinedLocal, UndefinedName

from tflint_perf.rule_api.rule import all_rules

WITH_FINDINGS = [program for program in all_programs() if program.expected]
WITH_FIXED_FORMS = [program for program in all_programs() if fixed_forms(program)]
FULLY_FIXED_CASES = (
    "unscoped-optimizer__",
    "eager-distributed-step__",
    "always-on-host-call__",
    "fit-in-loop__",
    "thread__timed_one_epoch_fits",
    "thread__two_inputs_one_table",
    "thread__summaries_shipped_every_step",
    "sparse-allreduce__explicit_copy_ops",
)
TRANSFORMATIONS = [transformations.reformatted, transformations.renamed, transformations.with_aliased_imports]


def undefined_names(source):
    messages = Checker(ast.parse(source)).messages
    return {message.message_args[0] for message in messages if isinstance(message, UndefinedName | UndefinedLocal)}


def tally(findings):
    return Counter((finding.path, finding.code) for finding in findings)


def outcome(plan):
    return sorted((finding.code, finding.fix.safety if finding.fix else "") for finding in plan.found.findings)


def fix_and_verify(root, options):
    plan = plan_for(root, options)
    assert [finding.no_fix_reason for finding in plan.declined] == []
    for change in plan.changes:
        compile(change.after, str(change.path), "exec")
        assert undefined_names(change.after) <= undefined_names(change.before)
    apply(plan)
    again = plan_for(root, options)
    assert again.changes == ()
    assert all(finding.fix is None for finding in again.found.findings)
    assert not tally(again.found.findings) - tally(finding for finding in plan.found.findings if not finding.fix)
    return plan


@pytest.mark.parametrize("program", WITH_FINDINGS, ids=str)
def test_fixes_converge(program, tmp_path):
    plan = fix_and_verify(program.lay_out(tmp_path), program.options)
    with_fixes = {rule.code for rule in all_rules() if rule.part("fix")}
    assert all(finding.no_fix_reason for finding in plan.remaining.findings if finding.code in with_fixes)
    for name, text in fixed_forms(program).items():
        assert (tmp_path / name).read_text(encoding="utf-8") == text
    if program.path.name.startswith(FULLY_FIXED_CASES):
        assert plan.remaining.findings == ()


def test_every_rule_with_a_fix_has_a_fixed_form_and_says_so_on_its_page():
    with_fixes = {rule.name for rule in all_rules() if rule.part("fix")}
    assert with_fixes <= {rule for program in WITH_FIXED_FORMS for _, _, rule in program.expected}
    assert with_fixes <= {rule.name for rule in all_rules() if "\n## Fix\n" in rule.page}


@pytest.mark.parametrize("transformation", TRANSFORMATIONS, ids=lambda function: function.__name__)
@pytest.mark.parametrize("program", WITH_FINDINGS, ids=str)
def test_spelling_does_not_change_what_is_fixed(program, transformation, tmp_path):
    expected = outcome(plan_for(program.lay_out(tmp_path / "plain"), program.options))
    files = transformation(program.files, random.Random(str(program)))
    assert outcome(fix_and_verify(program.lay_out(tmp_path / "changed", files), program.options)) == expected


@pytest.mark.parametrize("program", [p for p in WITH_FIXED_FORMS if p.path.is_file()], ids=str)
def test_fixes_hold_inside_a_function(program, tmp_path):
    files = transformations.moved_into_a_helper(program.files, random.Random(0))
    assert fix_and_verify(program.lay_out(tmp_path, files), program.options).changes


@pytest.mark.parametrize("program", [p for p in WITH_FIXED_FORMS if p.path.is_file()], ids=str)
def test_fixes_hold_in_a_notebook(program, tmp_path):
    text = EXPECTATION.sub("", program.files["main.py"])
    cells = [{"cell_type": "code", "source": source} for source in re.split(r"\n\n+(?=\S)", text)]
    write_project(tmp_path, {"main.ipynb": json.dumps({"cells": cells, "nbformat": 4})})
    plan = plan_for(tmp_path, program.options)
    assert plan.found.findings
    assert plan.declined == ()
    assert plan.changes or all(finding.no_fix_reason for finding in plan.found.findings)
    apply(plan)
    assert plan_for(tmp_path, program.options).changes == ()
    for cell in json.loads((tmp_path / "main.ipynb").read_text(encoding="utf-8"))["cells"]:
        compile("".join(cell["source"]), "cell", "exec")


@pytest.mark.parametrize("program", WITH_FIXED_FORMS, ids=str)
def test_line_ends_are_kept(program, tmp_path):
    program.lay_out(tmp_path)
    texts = {name: (tmp_path / name).read_text(encoding="utf-8") for name in program.files}
    write_project(tmp_path, {name: text.rstrip("\n").replace("\n", "\r\n") for name, text in texts.items()})
    fix_and_verify(tmp_path, program.options)
    for name, text in fixed_forms(program).items():
        assert (tmp_path / name).read_bytes().decode().rstrip("\r\n") == text.rstrip("\n").replace("\n", "\r\n")
