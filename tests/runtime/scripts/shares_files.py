"""Changes files from several processes, and moves large ones. It runs in a folder that the test made."""

import multiprocessing
import os
import pathlib
import shutil
import sqlite3
import subprocess
import sys


def change(name):
    assert pathlib.Path("moved/deep/rows.txt").read_text() == "real"
    assert not os.path.exists("data")
    os.rename("gone.txt", name)
    os.rename(name, "gone.txt")
    pathlib.Path("shards", name).write_text(name)


if __name__ == "__main__":
    os.remove("data/old.txt")
    os.rename("data", "between")
    pathlib.Path("between/deep/new.txt").write_text("new")
    os.rename("between", "moved")
    assert sorted(os.listdir("moved")) == ["deep", "large.bin"]
    assert sorted(os.listdir("moved/deep")) == ["new.txt", "rows.txt"]
    assert (os.path.getsize("moved/large.bin"), os.path.exists("between")) == (2**26, False)
    assert not subprocess.check_output(["find", os.path.dirname(os.environ["TFLINT_PERF_RUN"]), "-name", "large.bin"])
    os.chdir("moved/deep")
    assert (os.getcwd().endswith("deep"), pathlib.Path("rows.txt").read_text()) == (True, "real")
    os.chdir("../..")

    os.mkdir("shards")
    for method in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context(method).Pool(1) as pool:
            pool.map(change, [method])
    assert sorted(os.listdir("shards")) == sorted(multiprocessing.get_all_start_methods())
    subprocess.run([sys.executable, "-c", "import os; os.remove('gone.txt')"], check=True)
    assert "gone.txt" not in os.listdir()

    os.makedirs("made/inner")
    pathlib.Path("made/inner/settings.py").write_text("ROWS = 3")
    assert __import__("made.inner.settings").inner.settings.ROWS == 3

    with open("moved/deep/rows.txt") as file:
        os.fchmod(file.fileno(), 0o600)
        os.utime(file.fileno(), (1, 1))
    assert os.path.getmtime("moved/deep/rows.txt") == 1
    sqlite3.connect("w.db").execute("select * from t")

    shutil.rmtree("moved")
    os.mkdir("moved")
    assert os.listdir("moved") == []
    print("shared every change")
