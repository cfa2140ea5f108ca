"""How `--verify` reads the records of two runs: its answer, and the speed-up."""

import dataclasses
from pathlib import Path

import pytest

from tflint_perf.confirming.protocol import Lines, Phase, Reading, Results, Weights
from tflint_perf.confirming.session.run import Run
from tflint_perf.confirming.verify.comparison import compare
from tflint_perf.confirming.verify.speed import speed_up
from tflint_perf.confirming.verify.trials import Trial, busy_ticks

LINE = Lines(Path("train.py"), 3, 3)


def results(*offsets, updates=30, printed=0.5):
    """Weights of size 1, moved by each offset in turn."""
    offsets = offsets or (0, 0, 0, 0)
    weights = tuple(Weights(10 * n, (1,), ((1 + offset,),)) for n, offset in enumerate(offsets, 1))
    return Results(30, updates, weights, (Reading("print", 30, (printed,), (0.01,), LINE),), (), (), (), ())


@pytest.mark.parametrize(
    ("fixed", "control", "kind", "words"),
    [
        (results(1e-7, 1e-6, 1e-6, 1e-6, printed=0.51), None, "same result", "and printed numbers agree"),
        (results(0, 1e-3, 0, 0), results(0, 1e-7, 1e-7, 1e-7), "changes training", "0.1% after 20 steps"),
        (results(updates=3), results(), "changes training", "3 updates in place of 30"),
        (results(printed=0.6), results(), "changes training", "0.6 in place of 0.5"),
        (results(printed=0.6), results(printed=0.7), "same result", "also varies"),
        (results(0, 1e-6, 1e-4, 1e-4), results(0, 1e-6, 1e-4, 1e-4), "same result", "also varies"),
        (results(0, 1e-4, 0.2, 0.2), results(0, 1e-4, 0.1, 0.1), "cannot tell", "drift apart"),
        (results(0, 1e-6, 0.2, 0), results(0, 1e-4, 0.1, 0.1), "cannot tell", "agree for the first 20 steps"),
        (results(0.5, 0.5, 0.5, 0.5), results(0.01, 0.01, 0.01, 0.01), "cannot tell", "two runs of the original"),
        (results(updates=3), results(updates=29), "cannot tell", "29 updates in place of 30"),
    ],
)
def test_the_answer(fixed, control, kind, words):
    def run_control(nudged):
        assert control, "it made a control run"
        return control if nudged else results()

    answer = compare(results(), fixed, run_control, str)
    assert (answer.kind, words in answer.reason) == (kind, True), answer


def test_a_small_difference_is_not_excused_where_the_original_itself_varies():
    drifted = results(0, 1e-4, 1e-3, 1e-3)
    assert compare(results(), drifted, lambda nudged: drifted, str).kind == "cannot tell"


@pytest.mark.parametrize(("noise", "kind"), [(1e-4, "same result"), (1e-7, "changes training")])
def test_rounding_in_a_first_update_is_held_against_the_controls_next_of_that_model(noise, kind):
    def taking_turns(*offsets):
        """A second model first trains at step 2, and the first trains again at step 3."""
        sketches = [((1 + offset,), (1,))[:step] for step, offset in enumerate(offsets, 1)]
        weights = tuple(Weights(step, (1,) * len(each), each) for step, each in enumerate(sketches, 1))
        return dataclasses.replace(results(), weights=weights)

    old, control = taking_turns(0, 0, 0, 0, 0), taking_turns(0, 0, noise, noise, noise)
    assert compare(old, taking_turns(*[1e-4] * 5), lambda nudged: control if nudged else old, str).kind == kind


def test_a_run_with_nothing_to_compare_is_not_called_the_same():
    nothing = Results(0, 0, (), (), (), (), (), ())
    assert compare(nothing, nothing, pytest.fail, str).kind == "cannot tell"


def trial(*phases):
    timed = tuple(Phase(name, LINE, worked, seconds, seconds, 5, 5, False) for name, worked, seconds in phases)
    return Trial(Run(10), dataclasses.replace(results(), phases=timed), was_crowded=False)


def test_the_speed_up_weighs_each_phase_by_its_full_length():
    before = trial(("load", False, (50, 50)), ("train", True, (90, 80, 100)), ("test", False, (10, 10)))
    after = trial(("load", False, (50, 50)), ("train", True, (15, 15, 15)), ("test", True, (10, 10)))
    assert str(speed_up(before, after)) == "4.0x as fast (3.6x to 4.4x)"
    assert speed_up(after, before).is_loss


def test_a_gain_within_the_spread_is_not_clear():
    speed = speed_up(trial(("train", True, (12, 9, 15))), trial(("train", True, (10, 10, 10))))
    assert (str(speed), speed.is_loss) == ("no clear gain, at 1.20x as fast (0.90x to 1.50x)", False)


@pytest.mark.parametrize(("waiting", "more"), [(0.1, ""), (4, "; 2.0x in wall time")])
def test_cpu_time_does_not_hide_the_programs_own_waits(waiting, more):
    def crowded(cpu):
        phase = Phase("train", LINE, True, (cpu + waiting,) * 2, (cpu,) * 2, 5, 5, False)
        return Trial(Run(10), dataclasses.replace(results(), phases=(phase,)), was_crowded=True)

    said = f"6.0x as fast (one cycle; in CPU time, since the machine was busy{more})"
    assert str(speed_up(crowded(6), crowded(1))) == said


def test_only_the_cores_that_a_run_may_use_make_it_crowded():
    stat = "cpu  107 0 13 900\ncpu0 100 0 10 0\ncpu1 2 1 3 500\ncpu10 5 0 0 400\nintr 9 9 9\n"
    assert (busy_ticks(stat, {1}), busy_ticks(stat, {0, 1})) == (6, 116)
