"""Findings, their impacts and their fix tiers do not depend on what has no bearing on them."""

import random

import pytest
import transformations
from fixture_programs import all_programs, check

from tflint_perf.analysis.naming import Guess
from tflint_perf.rule_api.rule import all_rules
from tflint_perf.settings import Options

every_program = pytest.mark.parametrize("program", all_programs(), ids=str)


def outcome(program, root, files=None, options=None):
    """Lines and columns are left out, since the transformations move them."""
    report = check(program.lay_out(root, files), options or program.options)
    assert report.notes == ()
    return [(f.path.relative_to(root), f.code, f.impact, f.fix and f.fix.safety) for f in report.findings]


@every_program
def test_padding_indentation_and_loaded_names_change_nothing(program, tmp_path):
    seeded, files = random.Random(str(program)), program.files
    for transformation in (transformations.renamed_towards_loaded_words, transformations.reformatted):
        files = transformation(files, seeded)
    files = transformations.padded(files, seeded)
    assert outcome(program, tmp_path / "after", files) == outcome(program, tmp_path / "before")


@every_program
def test_the_other_rules_that_are_selected_change_nothing(program, tmp_path):
    seeded, names = random.Random(str(program)), [rule.name for rule in all_rules()]
    root = program.lay_out(tmp_path)
    everything = check(root, Options(select=names)).findings
    chosen = {
        *seeded.sample(names, seeded.randrange(1, len(names))),
        *[rule for *_, rule in sorted(program.expected)][:1],
    }
    assert check(root, Options(select=sorted(chosen))).findings == tuple(f for f in everything if f.rule in chosen)


@pytest.fixture(scope="module")
def believers(tmp_path_factory):
    """For each guess, the programs in which it is made, with their findings."""
    found, made, says = {guess: [] for guess in Guess}, set(), Guess._says

    def recording(guess, words):
        if fits := says(guess, words):
            made.add(guess)
        return fits

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Guess, "_says", recording)
        for program in all_programs():
            made.clear()
            root = program.lay_out(tmp_path_factory.mktemp("program"))
            findings = check(root, program.options).findings
            for guess in made:
                found[guess].append((root, program.options, findings))
    return found


@pytest.mark.parametrize("guess", Guess, ids=lambda guess: guess.name.lower())
def test_each_guess_has_a_fixture_that_needs_it(guess, believers, monkeypatch):
    says = Guess._says
    monkeypatch.setattr(Guess, "_says", lambda self, words: self is not guess and says(self, words))
    assert any(check(root, options).findings != findings for root, options, findings in believers[guess])
