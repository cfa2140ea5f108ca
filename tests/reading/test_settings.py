import pickle

import pytest
from sample_projects import notebook, write

import tflint_perf
from tflint_perf.core.errors import TflintPerfError
from tflint_perf.core.target import NEWEST, OLDEST, Target
from tflint_perf.rule_api.rule import all_rules
from tflint_perf.settings import Config, Options

EVERY = {rule.code for rule in all_rules()}
DEFAULT = {rule.code for rule in all_rules() if rule.default}


@pytest.fixture
def root(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)
    return tmp_path


def settings(root, table, **options):
    write(root, {"pyproject.toml": f"[tool.tflint-perf]\n{table}"})
    return Config(Options(**options)).settings_for(root / "src" / "train.py")


@pytest.mark.parametrize(
    ("table", "options", "codes"),
    [
        ("", {}, DEFAULT),
        ('select = ["ALL"]', {}, EVERY),
        ('select = ["tfp"]\nignore = ["fit-in-loop"]', {}, EVERY - {"TFP001"}),
        ('select = ["TFP001"]', {}, {"TFP000", "TFP001"}),
        ('select = ["TFP001"]\nignore = ["ALL"]', {}, {"TFP001"}),
        ('select = ["TFP001"]\nignore = ["TFP001"]', {}, {"TFP000"}),
        ('ignore = ["TFP001"]', {"select": ["TFP001"]}, {"TFP000", "TFP001"}),
        ('select = ["TFP001"]', {"extend_select": ["TFP002"], "ignore": ["TFP000"]}, {"TFP001", "TFP002"}),
        ('select = ["TFP001"]', {"isolated": True}, DEFAULT),
    ],
)
def test_selection(root, table, options, codes):
    assert settings(root, table, **options).codes == codes


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("selct = []", "pyproject.toml: unknown key 'selct'; did you mean 'select'"),
        ("extend_select = []", "did you mean 'extend-select'"),
        ('ignore = ["fit-in-lop"]', "ignore: unknown rule 'fit-in-lop'; did you mean 'fit-in-loop'"),
        ('select = "TFP001"', "select must be a list of strings"),
        ("tensorflow-version = 2.10", "in quotes"),
        ('tensorflow-version = "latest"', "not a version"),
        ('tensorflow-version = ">=2.16,<2.3"', "not a version"),
        ('check-tests = "yes"', "true or false"),
        ("per-file-ignores = []", "must be a table"),
        ('per-file-ignores = { "a.py" = ["E501"] }', "unknown rule 'E501'"),
        ("select = [", "not valid TOML"),
        ("[tool.tflint_perf]", r"did you mean \[tool.tflint-perf\]"),
    ],
)
def test_bad_settings_name_the_cause(root, table, message):
    with pytest.raises(TflintPerfError, match=message):
        settings(root, table)


def test_the_nearest_table_wins_and_other_projects_files_are_passed_over(root):
    files = {
        "pyproject.toml": '\ufeff[tool.tflint-perf]\r\nselect = ["TFP001"]',
        "a/pyproject.toml": "[tool.tflint-perf]\ncheck-tests = true",
        "b/pyproject.toml": "name = {{ template }}",
    }
    config = Config()
    inner, outer = (config.settings_for(write(root, files) / folder / "x.py") for folder in "ab")
    assert (inner.codes, inner.check_tests) == (DEFAULT, True)
    assert (outer.codes, outer.check_tests) == ({"TFP000", "TFP001"}, False)


@pytest.mark.parametrize("header", ["", "[tool.tflint-perf]\n"])
def test_a_named_file_replaces_pyproject(root, header):
    write(root, {"lint.toml": f'{header}select = ["TFP002"]'})
    assert settings(root, "broken", config=root / "lint.toml").codes == {"TFP000", "TFP002"}


def test_patterns(root):
    table = 'exclude = ["old", "./top.py", "gen/*.py"]\n[tool.tflint-perf.per-file-ignores]\n'
    found = settings(root, table + '"demo_*.py" = ["TFP00"]\n"!src/**" = ["TFP001"]', exclude=[str(root / "abs")])
    names = ["a/old/x.py", "top.py", "gen/x.py", "abs/x.py", "a/top.py", "a/gen/x.py", "older/x.py"]
    assert [name for name in names if found.is_excluded(root / name)] == names[:4]
    assert found.is_ignored(root / "src/demo_1.py", "TFP002")
    assert not found.is_ignored(root / "src/demo_1.py", "TFP010")
    assert [found.is_ignored(root / name, "TFP001") for name in ("src/a/x.py", "a/x.py")] == [False, True]


@pytest.mark.parametrize(
    ("name", "text", "oldest", "newest"),
    [
        ("requirements.txt", "tensorflow==2.9.3 \\\n --hash=sha256:00", (2, 9), (2, 9)),
        ("requirements.txt", "TensorFlow_GPU >= 2.10.0, < 2.16.0  # why", (2, 10), (2, 15)),
        ("requirements.txt", "tensorflow[and-cuda]>2.15; python_version < '3.12'", (2, 15), NEWEST),
        ("requirements.txt", "tensorflow<2", OLDEST, (1, 999)),
        ("requirements.txt", "tensorflow<2.16.2", OLDEST, (2, 16)),
        ("requirements.txt", "tensorflow-cpu~=2.4", (2, 4), (2, 999)),
        ("requirements.txt", "tensorflow~=2.4.1", (2, 4), (2, 4)),
        ("requirements.txt", "tensorflow==1.*", (1, 0), (1, 999)),
        ("requirements.txt", "tensorflow==2.0.0-rc1", (2, 0), (2, 0)),
        ("requirements.txt", "tensorflow==2.8\ntensorflow-macos==2.13", (2, 8), (2, 13)),
        ("requirements.txt", "tensorflow==2.8\r\n".encode("utf-16"), (2, 8), (2, 8)),
        ("requirements.txt", "tensorflow-hub==0.9\n# tensorflow==1.0\n-r requirements.txt", OLDEST, NEWEST),
        ("requirements/gpu.in", "tensorflow==2.8", (2, 8), (2, 8)),
        ("dev-requirements.txt", "-r pins.txt", (2, 3), (2, 3)),
        ("pyproject.toml", '[project]\ndependencies = ["tensorflow (>=2.16)"]', (2, 16), NEWEST),
        ("pyproject.toml", '[project.optional-dependencies]\ntf = ["tensorflow<2.13"]', OLDEST, (2, 12)),
        ("pyproject.toml", '[tool.poetry.dependencies]\ntensorflow = { version = "^2.16" }', (2, 16), (2, 999)),
        ("setup.cfg", "[options]\ninstall_requires =\n  numpy\n  tensorflow==2.5.*", (2, 5), (2, 5)),
    ],
)
def test_target_from_packaging_files(root, name, text, oldest, newest):
    write(root, {name: text, "pins.txt": "tensorflow==2.3", "src/requirements.txt": "numpy"})
    assert Config().target_for(root / "src" / "train.py") == Target(oldest, newest)


PREDICTS = "from tensorflow import keras\nnet = keras.Sequential()\nfor row in rows:\n    net.predict(row[None])"


@pytest.mark.parametrize(
    ("magic", "in_graph_mode"),
    [
        ("%tensorflow_version 1.x", True),
        ("!pip install -q numpy 'tensorflow-gpu==1.15'", True),
        ("%pip install tensorflow==1.14  # not tensorflow==2.4", True),
        ("%tensorflow_version 2.x", False),
        ("!pip uninstall tensorflow==1.15", False),
        ("!pip install tensorflow-hub==1.0", False),
        ("!pip install tensorflow==1.15\n!pip install -U tensorflow", False),
    ],
)
def test_target_from_what_a_notebook_installs(root, magic, in_graph_mode):
    report = tflint_perf.check_source(notebook(magic, PREDICTS), root / "play.ipynb")
    assert [finding.code for finding in report.findings] == ([] if in_graph_mode else ["TFP010"])


def test_target_precedence(root):
    write(root, {"requirements.txt": "tensorflow==2.8", "vendored/.git": "", "set/x.py": ""})
    write(root, {"set/pyproject.toml": '[tool.tflint-perf]\ntensorflow-version = "2"'})
    assert Config().target_for(root / "vendored/x.py") == Target()
    assert Config().target_for(root / "set/x.py") == Target((2, 0), (2, 999))
    assert Config(Options(tensorflow_version="2.15")).target_for(root / "set/x.py") == Target((2, 15), (2, 15))


def test_a_config_can_be_sent_to_a_worker_and_knows_when_it_is_stale(root):
    write(root, {"pyproject.toml": '[tool.tflint-perf]\nexclude = ["old"]'})
    config = Config()
    assert config.target_for(root / "x.py") == Target()
    assert pickle.loads(pickle.dumps(config)).settings_for(root / "x.py").is_excluded(root / "old/x.py")
    assert not config.is_stale()
    write(root, {"requirements.txt": "tensorflow==2.8"})
    assert config.is_stale()
