import asyncio
import functools

from editor import applied, editing, span
from lsprotocol import types
from sample_projects import CLEAN, FIT_LOOP, MODEL, TRAIN_ALONE, TRAIN_MIRRORED, UNSCOPED, write


def synchronous(test):
    @functools.wraps(test)
    def run(**fixtures):
        asyncio.run(test(**fixtures))

    return run


@synchronous
async def test_diagnostics_follow_typing(project):
    write(project, {"a.py": CLEAN})
    async with editing(project) as editor:
        editor.open("a.py", "# \f\u2028\n" + FIT_LOOP.replace("    model", "    '😀'; model"))
        (found,) = await editor.codes("a.py", ["TFP001"])
        assert found.range == span((6, 10), (6, 25))
        assert found.related_information[0].location.range.start.line == 5
        editor.type("a.py", "fix", (6, 16), (6, 19))
        await editor.codes("a.py", [])
        editor.type("a.py", FIT_LOOP + "def (")
        await editor.codes("a.py", ["TFP000"])
        editor.open("untitled:Untitled-1", FIT_LOOP)
        await editor.codes("untitled:Untitled-1", ["TFP001"])


@synchronous
async def test_an_edit_shows_the_finding_that_it_causes_in_a_closed_file(project):
    write(project, {"model.py": MODEL, "train.py": TRAIN_ALONE})
    async with editing(project) as editor:
        editor.open("train.py")
        await editor.codes("train.py", [])
        editor.type("train.py", TRAIN_MIRRORED)
        (found,) = await editor.codes("model.py", ["TFP004"])
        assert editor.uri("train.py") in {step.location.uri for step in found.related_information}
        editor.text_document_did_close(types.DidCloseTextDocumentParams(editor.identify("train.py")))
        await editor.codes("model.py", [])


@synchronous
async def test_a_workspace_in_no_repository_is_one_project(project):
    (project / ".git").rmdir()
    write(project, {"nets/model.py": MODEL, "train.py": TRAIN_MIRRORED.replace("from model", "from nets.model")})
    async with editing(project) as editor:
        editor.open("nets/model.py")
        await editor.codes("nets/model.py", ["TFP004"])


@synchronous
async def test_notices_files_and_settings_that_change_on_disk(project):
    write(project, {"model.py": MODEL})
    async with editing(project) as editor:

        def save(files):
            write(project, files)
            editor.text_document_did_save(types.DidSaveTextDocumentParams(editor.identify("model.py")))

        editor.open("model.py")
        await editor.codes("model.py", [])
        save({"train.py": TRAIN_MIRRORED})
        await editor.codes("model.py", ["TFP004"])
        save({"pyproject.toml": '[tool.tflint-perf]\nignore = ["TFP004"]'})
        await editor.codes("model.py", [])
        save({"pyproject.toml": "[tool.tflint-perf]\nignor = []"})
        await editor.until(lambda: editor.messages)
        assert "did you mean 'ignore'" in editor.messages[0]
        save({"pyproject.toml": ""})
        await editor.codes("model.py", ["TFP004"])


@synchronous
async def test_quick_fix_fix_all_and_suppression(project, cli):
    text = UNSCOPED.replace("\n", "\r\n")
    write(project, {"a.py": text})
    async with editing(project) as editor:
        editor.open("a.py")
        fix, suppress, fix_all = await editor.actions("a.py", line=3)
        assert await editor.actions("a.py", only=["source.fixAll"]) == [fix_all]
        assert await editor.actions("a.py", line=0, only=["quickfix"]) == []
        assert fix.is_preferred and fix.edit.document_changes[0].text_document.version == 1
        await editor.codes("a.py", ["TFP002"])
        editor.type("a.py", applied(suppress, editor.uri("a.py"), text))
        await editor.codes("a.py", [])
    assert (project / "a.py").read_bytes().decode() == text
    assert cli("fix").returncode == 0
    uri, fixed = editor.uri("a.py"), (project / "a.py").read_bytes().decode()
    assert applied(fix, uri, text) == applied(fix_all, uri, text) == fixed != text


@synchronous
async def test_an_unsafe_fix_is_labelled_and_left_out_of_fix_all(project):
    by_epoch = FIT_LOOP.replace("x, y in batches()", "epoch in range(2000)").replace("(x, y)", "(x, y, epochs=1)")
    async with editing(project) as editor:
        editor.open("a.py", by_epoch.replace("\n\n", "\nx, y = load()\n"))
        fix, _ = await editor.actions("a.py", line=5)
        assert fix.title.startswith("Unsafe fix") and not fix.is_preferred


@synchronous
async def test_notebook_cells(project):
    uri = (project / "a.ipynb").as_uri()
    setup, loop = FIT_LOOP.split("for ")
    items = [
        types.TextDocumentItem(f"cell:{n}", "python", 1, text) for n, text in enumerate((setup, "!ls\nfor " + loop))
    ]
    cells = [types.NotebookCell(types.NotebookCellKind.Code, item.uri) for item in items]
    async with editing(project) as editor:
        document = types.NotebookDocument(uri, "jupyter-notebook", 1, cells)
        editor.notebook_document_did_open(types.DidOpenNotebookDocumentParams(document, items))
        (found,) = await editor.codes("cell:1", ["TFP001"])
        assert found.range == span((2, 4), (2, 19))
        suppress = (await editor.actions("cell:1", line=2))[-1]
        assert (
            applied(suppress, "cell:1", items[1].text) == f"{items[1].text[:-1]}  # tflint-perf: ignore[fit-in-loop]\n"
        )

        removal = types.NotebookDocumentCellChangeStructure(
            types.NotebookCellArrayChange(0, 1), did_close=[editor.identify("cell:0")]
        )
        change = types.NotebookDocumentChangeEvent(cells=types.NotebookDocumentCellChanges(structure=removal))
        version = types.VersionedNotebookDocumentIdentifier(2, uri)
        editor.notebook_document_did_change(types.DidChangeNotebookDocumentParams(version, change))
        await editor.codes("cell:1", [])
