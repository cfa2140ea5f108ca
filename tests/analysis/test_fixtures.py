import random

import pytest
import transformations
from fixture_programs import all_programs, check, expectations, places

from tflint_perf.rule_api.rule import all_rules

every_program = pytest.mark.parametrize("program", all_programs(), ids=str)


@every_program
def test_findings_are_the_expected_ones(program, tmp_path):
    report = check(program.lay_out(tmp_path), program.options)
    assert places(report, tmp_path) == program.expected
    assert report.notes == ()


@pytest.mark.parametrize("program", [program for program in all_programs() if program.path.is_dir()], ids=str)
def test_a_file_alone_has_the_findings_that_it_has_in_its_project(program, tmp_path):
    whole = check(program.lay_out(tmp_path), program.options).findings
    for path in tmp_path.rglob("*.py"):
        assert check(tmp_path, program.options, [path]).findings == tuple(f for f in whole if f.path == path)


@every_program
def test_pruning_changes_nothing(program, tmp_path):
    root = program.lay_out(tmp_path)
    assert check(root, program.options) == check(root, program.options, prune=False)


@every_program
@pytest.mark.parametrize(
    "transformation",
    [
        transformations.reformatted,
        transformations.renamed,
        transformations.with_aliased_imports,
        transformations.moved_into_a_helper,
        transformations.moved_into_a_module,
    ],
    ids=lambda function: function.__name__,
)
def test_findings_survive(transformation, program, tmp_path):
    moves = transformation.__name__.startswith("moved")
    if moves and (program.path.is_dir() or "global " in program.files["main.py"]):
        pytest.skip("only a single script without `global` can become a function")
    files = transformation(program.files, random.Random(str(program)))
    assert places(check(program.lay_out(tmp_path, files), program.options), tmp_path) == expectations(files)


@pytest.mark.parametrize("rule", all_rules()[1:], ids=lambda rule: rule.name)
def test_every_rule_has_fixtures_and_a_whole_page(rule):
    assert any(name == rule.name for program in all_programs() for _, _, name in program.expected)
    for heading in ("What it does", "Why it matters", "Example", "Use instead"):
        assert f"\n## {heading}\n" in rule.page
