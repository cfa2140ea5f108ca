"""Builds the index of one document."""

from __future__ import annotations

import ast
import contextlib
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tflint_perf.analysis import effects
from tflint_perf.analysis.domain.signals import Flag
from tflint_perf.index.mentions import Mention, Mentions, imports_of
from tflint_perf.index.records import Definition, DefinitionKind, FileIndex, Header, Import, Outline, digest
from tflint_perf.index.spellings import LibraryEffects, Spellings
from tflint_perf.source.document import Document, UnreadableSource
from tflint_perf.source.lexing import parse_with_python

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_WRITES, _WRITES_GLOBAL = effects.bit(Flag.WRITES), effects.bit(Flag.WRITES_GLOBAL)
_READS_GLOBAL, _REPEATED = effects.bit(Flag.READS_GLOBAL), effects.bit(Flag.REPEATED)
_INITIALISERS = ("__init__", "__new__", "__post_init__")
_CALLED_IMPLICITLY = re.compile(
    r"__\w+__|call|build|compute_loss|update_state|apply_gradients|(train|test|predict)_step|on_\w+_(begin|end)"
)
_CALLED_ONCE = re.compile(r"__(init|new|post_init|init_subclass|enter|exit)__|build|on_(train|epoch)_(begin|end)")
_TEST_FILE = re.compile(r"test_.*|.*_tests?|tests?|conftest")
_TEST_FRAMEWORKS = frozenset({"unittest", "pytest", "absltest", "parameterized", "nose"})
_IMPORT_LINE = re.compile(r"^\s*(from\s+\S+\s+import\s*\([^)]*\)|(?:from|import)\s.*)", re.MULTILINE)
_CHAIN = re.compile(r"\.?[^\W\d]\w*(?:\.[^\W\d]\w*)*(?:=(?!=))?")


class _Owner(NamedTuple):
    """The class of a method."""

    name: str
    members: set[str]
    bases: tuple[str, ...]
    """The words that refer to its base classes."""


def index_of_unreadable(error: UnreadableSource) -> FileIndex:
    return FileIndex.of(Header([], problems=((None, error.line, error.column, error.cause),)), Outline([], "", []))


def build_index(document: Document, library: LibraryEffects) -> FileIndex:
    try:
        header, outline = _Builder(document, library).build()
    except (SyntaxError, ValueError, RecursionError, MemoryError, UnreadableSource):
        header, outline = _from_text(document.code, library)
    signals = effects.union(definition.signals for definition in outline.definitions)
    header = header._replace(signals=signals, problems=document.problems, skip_reason=document.skip_reason)
    return FileIndex.of(header, outline)


def _from_text(code: str, library: LibraryEffects) -> tuple[Header, Outline]:
    """For what `ast` refuses. LibCST may know its syntax, and if not, a file that matters must be reported."""
    imports: list[Import] = []
    code = code.replace("\xa0", " ")  # Code that was pasted from a web page has no-break spaces.
    for line in _IMPORT_LINE.findall(code):
        with contextlib.suppress(SyntaxError, ValueError, RecursionError, UnreadableSource):
            statements = parse_with_python(line).body
            imports += [
                each for s in statements if isinstance(s, ast.Import | ast.ImportFrom) for each in imports_of(s)
            ]
    if re.search(r"\b(tensorflow|keras)\b", code):
        imports.append(Import("tensorflow", 0, "", "tf"))  # The damage may be in the very line that imports it.
    mentions = [(chain + "(" * (chain[-1] != "="), True) for chain in set(_CHAIN.findall(code)) if len(chain) < 200]
    defined = {word for name in re.findall(r"\b(?:def|class)\s+(\w+)", code) for word in (name, f".{name}", f":{name}")}
    whole = _definition("statements", "", sorted(defined), mentions, Spellings(library, imports, ()))
    return Header(imports, parses=False), Outline([whole], digest([code]), [])


def _definition(
    kind: DefinitionKind,
    name: str,
    binds: list[str],
    mentions: Iterable[Mention],
    spellings: Spellings,
    local: frozenset[str] = frozenset(),
    owner: _Owner | None = None,
) -> Definition:
    once = in_loops = 0
    of_local, of_global = spellings.of_local, spellings.of_global
    uses: set[str] = set()
    repeats: set[str] = set()
    for chain, looped in set(mentions):
        signals, words = (of_local if chain.partition(".")[0].removesuffix("(") in local else of_global)(chain)
        if owner and chain.startswith("self.") and words[0] in owner.members:
            words = (f"#{owner.name}{words[0]}", *(() if chain.count(".") == 1 else words[1:]))
        elif owner and chain.startswith("super.") and _CALLED_IMPLICITLY.fullmatch(chain[6:].removesuffix("(")):
            words = owner.bases
        if looped:
            in_loops |= signals
            repeats.update(words)
        else:
            once |= signals
            uses.update(words)
    return Definition(kind, name, binds, once | effects.looped(in_loops), frozenset(uses | repeats), frozenset(repeats))


def _all_repeated(definition: Definition) -> Definition:
    return definition._replace(signals=effects.looped(definition.signals), repeats=definition.uses)


class _Builder:
    def __init__(self, document: Document, library: LibraryEffects) -> None:
        self._document = document
        self._library = library
        self._lines = document.code.split("\n")
        self._imports: list[Import] = []
        self._module = Mentions(self._imports)
        self._functions: list[tuple[str, _Function, Mentions]] = []
        self._classes: list[tuple[str, Mentions]] = []
        self._skeleton: list[str] = []
        self._members: dict[str, set[str]] = {}
        """The methods of each class, and the attributes that they store on `self`."""

    def build(self) -> tuple[Header, Outline]:
        body = parse_with_python(self._document.code).body
        self._collect(body, "", self._module)
        top_level = [name for name in (*(f[0] for f in self._functions), *dict(self._classes)) if "." not in name]
        spellings = Spellings(self._library, self._imports, top_level)
        for name, _, mentions in self._functions:
            owner, _, method = name.rpartition(".")
            self._members.setdefault(owner, set()).update((f".{method}", *mentions.stored_on_self))
        definitions = [each for function in self._functions for each in self._function(*function, spellings)]
        for name, mentions in self._classes:
            definitions.append(_definition("class", name, _bindings(name, is_class=True), mentions.found, spellings))
            definitions += self._variables(mentions, spellings, prefixes=("(", ":"))
        definitions.append(_definition("statements", "", [], self._module.found, spellings))
        definitions += self._variables(self._module, spellings, prefixes=("", ":"))
        definitions += self._reexports(spellings)
        # A function that the file itself refers to, or binds in another way too, changes what the name means there.
        referred = {word for each in definitions for word in each.uses} | {
            store.target for store in self._module.stores
        }
        skeleton = digest(
            [*self._skeleton, *(name for name in top_level if name in referred or name in spellings.aliases)]
        )
        running = [(s.lineno, s.end_lineno or s.lineno) for s in body if not isinstance(s, _Function | ast.ClassDef)]
        return Header(self._imports, is_test=self._is_test()), Outline(definitions, skeleton, running)

    def _collect(self, statements: Sequence[ast.stmt], prefix: str, mentions: Mentions) -> None:
        for statement in statements:
            if isinstance(statement, _Function | ast.ClassDef):
                self._define(statement, prefix, mentions)
                continue
            self._skeleton += self._text(statement)
            if isinstance(statement, ast.If):
                mentions.visit(statement.test, False)
                self._collect([*statement.body, *statement.orelse], prefix, mentions)
            elif isinstance(statement, ast.With):
                mentions.visit_all(statement.items, False)
                self._collect(statement.body, prefix, mentions)
            elif isinstance(statement, ast.Try):
                handled = (inner for handler in statement.handlers for inner in handler.body)
                self._collect([*statement.body, *handled, *statement.orelse, *statement.finalbody], prefix, mentions)
            else:
                mentions.visit(statement, False)

    def _define(self, node: _Function | ast.ClassDef, prefix: str, outer: Mentions) -> None:
        own, name = Mentions(self._imports), prefix + node.name
        if node.decorator_list and not prefix:
            # A decorator runs on import, and may register what it is given.
            outer.visit_all(node.decorator_list, False)
            outer.found.append((node.name, False))
        if isinstance(node, ast.ClassDef):
            for base in (*node.bases, *node.decorator_list):
                own.called(base, False)
            self._classes.append((name, own))
            self._skeleton += self._text(node, node.body[0].lineno)
            self._collect(node.body, f"{name}.", own)
            return
        own.signature(node, False)
        if prefix or node.decorator_list or any(not chain.startswith("def:") for chain, _ in own.found):
            self._skeleton += [prefix, *self._text(node, node.body[0].lineno)]
        for parameter in (*node.args.args, *node.args.kwonlyargs):
            if parameter.annotation:
                own.called(parameter.annotation, False)
        own.visit_all(node.body, False)
        self._functions.append((name, node, own))

    def _text(self, node: ast.stmt, before: int | None = None) -> list[str]:
        first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
        return self._lines[first - 1 : max(before - 1, node.lineno) if before else node.end_lineno]

    def _function(self, name: str, node: _Function, mentions: Mentions, spellings: Spellings) -> Iterator[Definition]:
        given = node.args
        parameters = [
            p.arg for p in (*given.posonlyargs, *given.args, *given.kwonlyargs, given.vararg, given.kwarg) if p
        ]
        assigned = {store.target for store in mentions.stores if store.target[:1] != "."} - mentions.declared_outer
        local = frozenset((*parameters, *assigned))
        owner = name.rpartition(".")[0]
        is_implicit = bool(owner and _CALLED_IMPLICITLY.fullmatch(node.name))
        binds = _bindings(name) + (_bindings(owner, is_class=True) if is_implicit else [])
        cls = _Owner(owner, self._members[owner], self._bases(owner, spellings)) if owner else None
        made = _definition("function", name, binds, mentions.found, spellings, local, cls)

        signals = made.signals
        own_objects = (assigned - mentions.aliases - set(parameters)) | {""}
        written = mentions.written - own_objects - set(parameters[:1] if node.name in _INITIALISERS else ())
        signals |= _WRITES if written or mentions.declared_outer else 0
        signals |= _WRITES_GLOBAL if written - local or mentions.declared_outer else 0
        made = made._replace(signals=signals & ~_REPEATED, digest=digest(self._text(node)), line=node.lineno)
        if signals & _REPEATED or (is_implicit and not _CALLED_ONCE.fullmatch(node.name)):
            made = _all_repeated(made)
        yield made
        yield from self._stored(mentions, spellings, local, cls)

    def _bases(self, name: str, spellings: Spellings) -> tuple[str, ...]:
        chains = (
            chain for cls, mentions in self._classes if cls == name for chain, looped in mentions.found if not looped
        )
        return tuple(word for chain in chains for word in spellings.of_global(chain).words)

    def _stored(
        self, mentions: Mentions, spellings: Spellings, local: frozenset[str], owner: _Owner | None
    ) -> Iterator[Definition]:
        """What a function keeps in attributes and globals, directly or by way of one of its variables."""
        variables: dict[str, list[Mention]] = {}
        for target, span in mentions.stores:
            value = mentions.found[span]
            value += [more for chain, _ in value for more in variables.get(chain.removesuffix("("), ())[:50]]
            if not value or not target:
                continue
            if target[0] == "." or target in mentions.declared_outer:
                binds = [f"({target[1:]}"] if target[0] == "." else [target, f":{target}"]
                binds += [f"#{owner.name}{target}"] if owner and target in owner.members else []
                stored = _definition("variable", "", binds, value, spellings, local, owner)
                if stored.signals or stored.uses:
                    yield stored
            else:
                variables.setdefault(target, []).extend(value)

    def _variables(self, mentions: Mentions, spellings: Spellings, prefixes: Sequence[str]) -> Iterator[Definition]:
        for target, span in mentions.stores:
            if target:
                binds = [f"({target[1:]}"] if target[0] == "." else [prefix + target for prefix in prefixes]
                stored = _definition("variable", "", binds, mentions.found[span], spellings)
                yield stored._replace(signals=stored.signals | (_READS_GLOBAL if target in binds else 0))

    def _reexports(self, spellings: Spellings) -> Iterator[Definition]:
        """An imported library name is also a variable that other modules can import."""
        for alias in spellings.aliases:
            if signals := spellings.of_global(alias).signals:
                yield Definition("variable", "", [alias, f":{alias}"], signals, frozenset(), frozenset())

    def _is_test(self) -> bool:
        """In machine learning, `test.py` is as often an evaluation script, so the name alone makes no unit test."""
        if not _TEST_FILE.fullmatch(self._document.path.stem):
            return False
        imported = (part for entry in self._imports for part in (*entry.module.split("."), entry.name))
        bases = (chain for _, mentions in self._classes for chain, _ in mentions.found)
        return (
            not _TEST_FRAMEWORKS.isdisjoint(imported)
            or any(chain.endswith(("TestCase", "Test", "TestBase")) for chain in bases)
            or any(chain.endswith("test.main(") for chain, _ in self._module.found)
            or any(_is_a_test(node, mentions) for _, node, mentions in self._functions)
        )


def _is_a_test(node: _Function, mentions: Mentions) -> bool:
    checks = mentions.asserts or any(chain.rpartition(".")[2].startswith("assert") for chain, _ in mentions.found)
    return node.name.startswith("test") and node.name != "test_step" and checks


def _bindings(qualified_name: str, *, is_class: bool = False) -> list[str]:
    owner, _, name = qualified_name.rpartition(".")
    if owner:
        return [f":{name}" if is_class else f".{name}", f"#{qualified_name}"] if name not in _INITIALISERS else []
    return [name, f":{name}"]
