import os

import pytest
from sample_projects import write

from tflint_perf.core.errors import TflintPerfError
from tflint_perf.project.discovery import find_files, forget_project_roots, project_root, walk
from tflint_perf.settings import Config


def found(root, *names):
    return [path.relative_to(root).as_posix() for path in find_files([root / name for name in names], Config())]


def empty_files(root, names):
    return write(root, dict.fromkeys(names.split(), ""))


def test_skips_environments_by_their_content(tmp_path):
    empty_files(tmp_path, "b.ipynb a.py a.txt env/grid.py py/pyvenv.cfg py/x.py c/conda-meta/h c/x.py")
    empty_files(tmp_path, ".ipynb_checkpoints/b.ipynb lib/site-packages/x.py")
    assert found(tmp_path, ".", "a.py") == ["a.py", "b.ipynb", "env/grid.py"]


def test_honours_gitignore_files_above_and_below(tmp_path):
    empty_files(tmp_path, "src/a.py src/gen_a.py src/keep/gen_b.py src/out/x.py src/local.py src/top.py top.py")
    ignores = {".gitignore": "gen_*\r\nout/\n/top.py\n!\n", "src/keep/.gitignore": "!gen_b.py"}
    write(tmp_path, {**ignores, ".git/info/exclude": "local.py"})
    assert found(tmp_path, ".") == found(tmp_path, "src") == ["src/a.py", "src/keep/gen_b.py", "src/top.py"]
    assert found(tmp_path, "src/out", "top.py") == ["src/out/x.py", "top.py"]


def test_a_named_file_is_taken_whatever_its_suffix_unless_excluded(tmp_path):
    empty_files(tmp_path, "train old/a.py")
    write(tmp_path, {"pyproject.toml": '[tool.tflint-perf]\nexclude = ["old/"]'})
    assert found(tmp_path, "train", "old/a.py", "old") == ["train"]


def test_symlink_loops_end(tmp_path):
    empty_files(tmp_path, "src/a.py")
    for name, target in {"src/up": "..", "self.py": "self.py", "dangling.py": "gone", "b.py": "src/a.py"}.items():
        (tmp_path / name).symlink_to(target)
    assert found(tmp_path, ".") == ["b.py", "src/a.py"]
    with pytest.raises(TflintPerfError, match=r"self\.py: Too many levels"):
        found(tmp_path, "self.py")


def test_a_missing_path_is_an_error(tmp_path):
    with pytest.raises(TflintPerfError, match="nowhere: No such file"):
        found(tmp_path, "nowhere")


def test_an_unreadable_folder_is_not_silent(tmp_path, monkeypatch):
    # Permissions do not bind root, who often runs CI.
    def scandir(path, real=os.scandir):
        if str(path).endswith("private"):
            raise PermissionError(13, "Permission denied")
        return real(path)

    empty_files(tmp_path, "a.py private/b.py")
    monkeypatch.setattr(os, "scandir", scandir)
    errors = []
    assert find_files([tmp_path], Config(), errors.append) == [tmp_path / "a.py"]
    assert [str(error).endswith("private: cannot list the folder: Permission denied") for error in errors] == [True]
    with pytest.raises(TflintPerfError, match="Permission denied"):
        find_files([tmp_path / "private"], Config(), errors.append)


def test_bad_settings_elsewhere_do_not_stop_a_scan(tmp_path):
    write(empty_files(tmp_path, "a.py other/b.py"), {"other/pyproject.toml": "[tool.tflint-perf]\nx = 1"})
    assert walk(tmp_path, Config()) == [tmp_path / "a.py"]
    with pytest.raises(TflintPerfError, match="unknown key"):
        found(tmp_path, ".")


def test_project_root(tmp_path):
    empty_files(tmp_path, "src/pkg/__init__.py src/pkg/sub/__init__.py tools/x.py")
    assert project_root(tmp_path / "src/pkg/sub/x.py") == tmp_path / "src"
    assert project_root(tmp_path / "tools/x.py") == tmp_path / "tools"
    empty_files(tmp_path, "pyproject.toml")
    forget_project_roots()
    assert project_root(tmp_path / "tools/x.py") == tmp_path
