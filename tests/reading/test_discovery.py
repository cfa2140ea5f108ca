import os
import subprocess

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


def test_a_package_does_not_draw_in_the_downloads_or_the_home_folder_around_it(tmp_path, monkeypatch):
    empty_files(tmp_path, "gan-main/__init__.py gan-main/nets/__init__.py lib/__init__.py lib/part-1/__init__.py")
    assert project_root(tmp_path / "gan-main/nets/x.py") == tmp_path / "gan-main"
    assert project_root(tmp_path / "lib/part-1/x.py") == tmp_path
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    forget_project_roots()
    assert project_root(tmp_path / "lib/x.py") == tmp_path / "lib"


def test_a_repository_is_one_project_unless_it_holds_dotfiles(tmp_path, monkeypatch):
    empty_files(tmp_path, ".git/HEAD lib/pyproject.toml lib/pkg/x.py")
    assert project_root(tmp_path / "lib/pkg/x.py") == tmp_path
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    assert project_root(tmp_path / "lib/pkg/x.py") == tmp_path / "lib"


def git(root, *arguments):
    return subprocess.run(["git", *arguments], cwd=root, check=True, capture_output=True, text=True).stdout


TREE = "a.py data/loader.py data/raw/x.py src/data/y.py src/a.py src/deep/er/z.py out.py/w.py"
IGNORE_FILES = [
    "* !*/ !*.py",
    "data/** !data/loader.py",
    "data/* !data/loader.py",
    "data/ !data/loader.py",
    "data !data/",
    "/data !/data/",
    "* !src",
    "/* !/src",
    "*.py !src/",
    "*.py/",
    "**/data",
    "src/**/z.py",
    "src/*/ !src/deep/",
    "/a.py d?ta/r[a-z]w",
]


@pytest.mark.parametrize("patterns", IGNORE_FILES)
def test_agrees_with_git_even_without_it(tmp_path, monkeypatch, patterns):
    write(empty_files(tmp_path, TREE), {".gitignore": patterns.replace(" ", "\n")})
    git(tmp_path, "init")
    git(tmp_path, "add", "--all")
    tracked = sorted(name for name in git(tmp_path, "ls-files").split() if name.endswith(".py"))
    assert sorted(found(tmp_path, ".")) == tracked
    monkeypatch.setenv("PATH", "")
    assert sorted(found(tmp_path, ".")) == tracked


def test_a_tracked_file_is_checked_although_it_matches_gitignore(tmp_path):
    write(empty_files(tmp_path, "data/loader.py data/scratch.py new.py gone.py"), {".gitignore": "data/"})
    git(tmp_path, "init")
    git(tmp_path, "add", "--force", "data/loader.py", "gone.py")
    (tmp_path / "gone.py").unlink()
    assert found(tmp_path, ".") == ["data/loader.py", "new.py"]
    assert found(tmp_path, "data") == ["data/loader.py", "data/scratch.py"]


def test_nested_repositories_are_asked_in_turn_also_from_a_hook(tmp_path, monkeypatch):
    empty_files(tmp_path, "clone/a.py clone/b.py module/c.py venv/pyvenv.cfg venv/x.py old/y.py")
    write(tmp_path, {"clone/.gitignore": "*.py", "pyproject.toml": '[tool.tflint-perf]\nexclude = ["old/"]'})
    for folder in (".", "clone", "module"):
        git(tmp_path / folder, "init")
    git(tmp_path / "clone", "add", "--force", "a.py")
    git(tmp_path, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},module")
    monkeypatch.setenv("GIT_INDEX_FILE", str(tmp_path / ".git/index"))
    assert found(tmp_path, ".") == ["clone/a.py", "module/c.py"]
