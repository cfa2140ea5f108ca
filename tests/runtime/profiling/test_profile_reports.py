"""From a recording to each form of the report, on made-up recordings: no test here depends on a clock or a device."""

import argparse
import dataclasses
import json
import shlex
from html.parser import HTMLParser
from pathlib import Path

import pytest
from tflint_perf.runtime_checker.profiling.ledger import Ledger, Loop
from tflint_perf.runtime_checker.profiling.timeline import Selection, Timeline

from tflint_perf import Options, TflintPerfError
from tflint_perf.confirming.confirmation import Judged
from tflint_perf.confirming.profile import page, saved, text, wording
from tflint_perf.confirming.profile.assembly import assemble
from tflint_perf.confirming.profile.comparison import compare
from tflint_perf.confirming.profile.stages import slowest_stage
from tflint_perf.confirming.protocol import CallSite, CutLoop, Frame, Interval, OpTimes, Recording, Slice
from tflint_perf.confirming.session.run import Run
from tflint_perf.confirming.session.subject import Subject
from tflint_perf.confirming.verdicts import confirmed
from tflint_perf.core.findings import Finding, Fix
from tflint_perf.engine import Engine
from tflint_perf.frontends.cli import fix
from tflint_perf.reporting.terminal import Style
from tflint_perf.settings import Config

SAVED = Path(__file__).with_name("profile_version_1.json")
HOSTILE = 'note = "</code></style><script>alert(1)</script><img src=//x> é \x1b[2J"'
CODE = f"data = source.cache()\nfor batch in data:\n    step(batch)\n    {HOSTILE}\n    loss.numpy()\nsave()\n"


class MadeUp:
    """100 steps, called from line 3 of CODE."""

    def __init__(self, project):
        self.path = (project.folder / project.write(CODE)).resolve()
        self.run, self.findings = Run(5, ending="finished"), []
        site = CallSite("function", "step", [self.at(3)], True, False, 100, 100, 0, 0, 1, [0.1] * 99, 0, "", "", "", ())
        timeline = [Interval([(0, 10)], [(0, "call", 0.5), (0, "between", 0.5)], 0) for _ in range(10)]
        self.recording = Recording([site], [], [], timeline, [], [], [], 10**9, 2.0, [], 1.0, 10.0, True, False, [])

    def at(self, line):
        return Frame(self.path, line, "<module>")

    def spend(self, seconds, part, activity, line):
        self.recording.slices.append(Slice(0, part, seconds, activity, [self.at(line)], "", "", "", None))

    def find(self, code, line, **fields):
        finding = Finding(code, "a-rule", "A message.", self.path, None, line, 1, line, 2, **fields)
        self.findings.append(Judged(finding, confirmed("seen")))

    def profile(self):
        subject = Subject(Engine(Config(Options(isolated=True))), self.path)
        return assemble(subject, self.run, self.recording, self.findings)

    def screen(self):
        return " ".join(text.render(self.profile(), Style()).split())

    def costs(self):
        return [(cost.kind, cost.place.line, round(cost.share, 2)) for cost in self.profile().costs]


@pytest.fixture
def made_up(project):
    return MadeUp(project)


def test_reading_a_tensor_is_compute_only_on_a_gpu(made_up):
    made_up.spend(1, "call", "graph", 3)
    made_up.spend(9, "between", "read", 5)
    assert made_up.costs() == [("host", 5, 0.9), ("compute", 3, 0.1)]
    assert "unmeasured" not in made_up.screen()
    made_up.run.gpus = ["a GPU"]
    assert made_up.costs() == [("compute", 3, 1.0)]
    assert "unmeasured" in made_up.screen()


def test_a_graphs_wait_goes_to_its_stage_and_a_filling_cache_is_named(made_up):
    made_up.spend(10, "call", "graph", 3)
    made_up.recording.op_times = [OpTimes(0, "call", 1.0, waiting=0.7, stages={"Root::MemoryCacheImpl::TFRecord": 0.7})]
    made_up.recording.pipelines = [[("Cache", made_up.at(1)), ("TFRecord", made_up.at(6))]]
    assert made_up.costs() == [("input", 6, 0.7), ("compute", 3, 0.3)]
    assert "first epoch" not in made_up.screen()
    made_up.recording.first_epoch_only = True
    assert "Only a first epoch was seen, which fills the cache at train.py:1" in made_up.screen()


def test_the_bound_for_eager_ops_takes_in_the_arithmetic_that_a_graph_can_fuse(made_up):
    made_up.spend(10, "between", "tensorflow", 5)
    made_up.recording.op_times = [OpTimes(0, "between", 1.0, kernels=0.5, layers={"MatMul ops": 0.2, "Mul ops": 0.3})]
    made_up.find("TFP008", 5)
    report = saved.to_json(made_up.profile())
    [eager] = [cost for cost in report["costs"] if cost["kind"] == "eager"]
    for each in (eager, report["findings"][0]):
        assert (each["share"], each["max_speedup"]) == pytest.approx((0.5, 5.8))  # 80% goes: 4 to 1, and a fifth more.


@pytest.mark.parametrize(("fits", "share"), [(2, 0.1), (100, 0.4)])
def test_fit_in_a_loop_wastes_the_cost_of_each_batch_only_if_each_fit_has_one(made_up, fits, share):
    made_up.recording.sites = [dataclasses.replace(made_up.recording.sites[0], api="fit", starts=fits)]
    for seconds, part, activity in ((6, "call", "graph"), (3, "loop", "tensorflow"), (1, "setup", "tensorflow")):
        made_up.spend(seconds, part, activity, 3)
    made_up.find("TFP001", 3)
    assert made_up.profile().findings[0].share == pytest.approx(share)


@pytest.mark.parametrize(
    ("feed", "starts", "kind", "wasted"),
    [("dataset", 5, "input", 0), ("dataset", 100, "call-setup", 0.75), ("arrays", 5, "call-setup", 0.75)],
)
def test_freeing_an_iterator_is_set_up_only_where_one_fit_could_spare_it(made_up, feed, starts, kind, wasted):
    site = made_up.recording.sites[0]
    site.api, site.feed, site.starts = "fit", feed, starts
    made_up.spend(3, "setup", "release", 3)
    made_up.spend(1, "call", "graph", 3)
    made_up.find("TFP001", 3)
    profile = made_up.profile()
    assert (profile.costs[0].kind, profile.findings[0].share) == (kind, wasted)


@pytest.mark.parametrize(("waiting", "saving"), [(5, 0.8), (45, 0.16)])
def test_the_wait_to_free_an_iterator_shrinks_with_its_loop(made_up, waiting, saving):
    made_up.spend(waiting, "between", "release", 2)
    made_up.spend(1, "call", "graph", 3)
    made_up.spend(4, "between", "python", 4)
    made_up.find("TFP030", 4)
    profile = made_up.profile()
    release, host, _ = profile.costs
    assert (release.kind, release.cause, release.saving) == ("input", "release", release.share)
    assert (host.saving, profile.findings[0].saving) == pytest.approx((saving, saving))


def test_a_fused_stage_is_traced_back_to_its_own_line():
    pipeline = [("Prefetch", 5), ("Batch", 4), ("ParallelMap", 3), ("Shuffle", 2), ("Map", 1), ("TensorSlice", 0)]
    late, early = "Root::Prefetch::MapAndBatch", "Root::Prefetch::MapAndBatch::Shuffle::ParallelMapV2"
    other = [("Batch", 9), ("Map", 8), ("Range", 7)]
    for slow, line in ((late, 3), (early, 1)):
        times = {"Root::Prefetch": 9.0, late: 0.1, early: 0.1, f"{early}::TensorSlice": 0.1, slow: 5.0}
        assert slowest_stage(times, [pipeline, other], in_python=False) == ("Map", line)


def test_findings_are_weighed_folded_or_said_to_be_invisible(made_up):
    made_up.spend(2, "call", "graph", 3)
    made_up.spend(7.8, "between", "python", 4)
    made_up.spend(0.2, "between", "python", 5)
    for code, line in (("TFP004", 1), ("TFP030", 5), ("TFP999", 4)):
        made_up.find(code, line)
    shares = [(each.judged.finding.code, each.share) for each in made_up.profile().findings]
    assert shares == [("TFP999", pytest.approx(0.78)), ("TFP030", pytest.approx(0.02)), ("TFP004", None)]
    screen = made_up.screen()
    assert "78% train.py:4 TFP999 a-rule: confirmed, at most 5.3x faster without it" in screen
    assert "Under 5% each: TFP030 at train.py:5." in screen
    assert "No share, because traffic between GPUs" in screen


def test_the_command_that_is_offered_for_a_fix_is_one_that_fix_takes(made_up):
    made_up.spend(10, "between", "python", 4)
    made_up.find("TFP030", 4, fix=Fix("unsafe", "A fix.", ()), impact="low")
    profile = dataclasses.replace(made_up.profile(), program=["my train.py", "--python", "env"])
    parser = argparse.ArgumentParser()
    fix.add_arguments(parser)
    args = parser.parse_args(shlex.split(wording.outlook(profile.costs[0], profile).split("`")[1])[2:])
    assert (str(args.verify), args.python, args.select) == ("my train.py", "env", ["TFP030"])
    assert (args.unsafe, args.min_impact) == (True, "low")


def test_a_loop_of_unknown_length_has_no_total_and_is_named_if_that_matters(made_up):
    made_up.spend(9, "call", "graph", 3)
    assert made_up.profile().total_seconds == 12
    made_up.recording.cuts = [CutLoop(made_up.at(2), None)]
    assert (made_up.profile().total_seconds, made_up.profile().caveats) == (None, [])
    made_up.spend(3, "between", "saving", 6)
    assert "The loop at train.py:2 was cut, and its length is unknown" in made_up.screen()


@pytest.mark.parametrize(
    ("megabytes", "growth"),
    [(range(0, 1000, 100), 10_000_000), ([0, 100, 200, 300, *[400] * 6], None), ([0] * 5 + [500] * 5, None)],
    ids=["a leak", "a buffer that fills", "one jump"],
)
def test_only_memory_that_keeps_growing_is_reported(made_up, megabytes, growth):
    made_up.spend(10, "call", "graph", 3)
    made_up.recording.cuts = [CutLoop(made_up.at(2), None)]
    for interval, size in zip(made_up.recording.timeline, megabytes, strict=True):
        interval.resident_bytes = size * 10**6
    memory = made_up.profile().memory
    assert (memory and memory.bytes_per_step) == growth
    assert ("would run out in 10 s" in made_up.screen()) == bool(growth)


def test_the_screen_is_harmless_and_fits_any_encoding(made_up):
    made_up.spend(10, "between", "python", 4)
    made_up.recording.sites = [dataclasses.replace(made_up.recording.sites[0], calls=3)]
    screen = text.render(made_up.profile(), Style(), encoding="ascii")
    assert "\x1b" not in screen
    assert "#" * 20 in screen
    assert "rest on 3 steps" in screen


def test_the_page_keeps_the_users_code_as_text_and_loads_nothing(made_up):
    made_up.spend(5, "call", "graph", 3)
    made_up.spend(5, "between", "python", 4)
    tags, attributes, words = set(), [], []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, found: (tags.add(tag), attributes.extend(found))
    parser.handle_data = words.append
    html = page.render_page(made_up.profile(), "<script>.py")
    parser.feed(html)
    assert html.isascii()
    assert tags.isdisjoint({"script", "img", "link", "iframe", "object"})
    assert "url(" not in html
    assert (
        {f"#{value}" for name, value in attributes if name == "id"}
        >= {v for n, v in attributes if n == "href"}
        != set()
    )
    assert f"    {HOSTILE}".replace("\x1b", "\\x1b") in words
    assert sum("steps 1 to 10: 100 ms (compute 50%, host 50%)" in value for _, value in attributes) == 1


class TestTheSavedFormat:
    def test_version_1_loads(self):
        old = saved.load(SAVED)
        assert (old.steps, old.step_seconds) == (30, 0.1)
        assert [(cost.kind, cost.place, cost.share) for cost in old.costs] == [
            ("host", "train.py:5", 0.8),
            ("compute", "train.py:3", 0.2),
        ]

    def test_the_output_has_every_field_of_version_1(self, made_up):
        made_up.spend(10, "call", "graph", 3)
        old, new = json.loads(SAVED.read_text()), saved.to_json(made_up.profile())
        assert new.keys() >= old.keys()
        assert all(new[key][0].keys() >= old[key][0].keys() for key in ("costs", "phases", "timeline"))

    @pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
    def test_it_loads_as_any_shell_redirects_it(self, made_up, tmp_path, encoding):
        made_up.spend(10, "between", "python", 4)
        data = saved.to_json(made_up.profile())
        (tmp_path / "old.json").write_text(json.dumps(data, indent=2), encoding=encoding, newline="\r\n")
        assert saved.load(tmp_path / "old.json") == saved.from_json(data)

    @pytest.mark.parametrize(
        ("change", "said"),
        [
            ({"format": "other"}, "not a profile"),
            ({"version": 2}, "version 2, and this release reads only version 1"),
            ({"costs": [{}]}, "damaged: it has no 'kind'"),
            ({"costs": 3}, "damaged"),
            ({"step_seconds": "slow"}, "'step_seconds' is 'slow'"),
            ({"step_seconds": float("nan")}, "'step_seconds' is nan"),
            ({"step_seconds": 0}, "measured no step"),
        ],
    )
    def test_a_bad_file_is_named_with_its_fault(self, project, change, said):
        path = project.folder / "old.json"
        path.write_text(json.dumps({**json.loads(SAVED.read_text()), **change}))
        with pytest.raises(TflintPerfError, match=rf"^old\.json: .*{said}"):
            saved.load(path)


class TestComparing:
    def compared(self, step_seconds, edit):
        data = json.loads(SAVED.read_text())
        edit(data["costs"])
        return compare(saved.load(SAVED), saved.from_json({**data, "step_seconds": step_seconds}))

    def test_a_cost_is_followed_to_its_new_line(self):
        def edit(costs):
            costs[0].update(kind="input", source="load()", line=3, share=0.2)
            costs[1].update(line=9, share=0.8)

        comparison = self.compared(0.025, edit)
        assert comparison.summary() == "4.0x faster: 100 ms a step before, and 25 ms now."
        assert [(each.cost.kind, each.cost.place, str(each)) for each in comparison.changes] == [
            ("host", "train.py:5", "80 ms, now gone"),
            ("input", "train.py:3", "new, 5.0 ms"),
            ("compute", "train.py:9", "20 ms to 20 ms"),
        ]

    @pytest.mark.parametrize(("seconds", "said"), [(0.095, "No clear change"), (0.2, "2.0x slower")])
    def test_noise_is_no_change(self, seconds, said):
        assert self.compared(seconds, lambda costs: None).summary().startswith(said)


def test_a_cut_loop_is_scaled_by_whole_cycles():
    """Every tenth iteration also trains. The cut comes just before another would."""
    ledger, loop = Ledger(), Loop("loop", None, "iteration", 10_000)
    ledger.begin(loop)
    for number in range(1, 40):
        for name, seconds in {"act": 0.1, **({"train": 5.0} if number % 10 == 0 else {})}.items():
            loop.current.tally[name] = seconds
            loop.current.seconds += seconds
            loop.current.marks.add(name)
        loop.end_iteration()
    assert ledger.total()[0] == pytest.approx({"act": 1000, "train": 5000}, rel=0.01)


def test_hours_of_steps_take_bounded_memory():
    timeline, intervals, loop = Timeline(), Selection(), Loop("loop", None, "batch", None)
    for _ in range(100_000):
        timeline.spend(0, "call", 0.1)
        timeline.count(0, 1)
        timeline.end_call()
        intervals.offer(0.1)
        loop.current.seconds = loop.current.tally["call"] = 0.1
        loop.end_iteration()
    assert max(len(timeline.intervals()), len(intervals.values), len(loop.blocks)) <= 400
    assert loop.whole(cut=False).tally["call"] == pytest.approx(10_000)
    assert sum(each.calls[0][1] for each in timeline.intervals()) > 99_000
