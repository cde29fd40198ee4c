"""Running a learner's file as it is now, with its own neighbours.

The file imports from its folder as a script does. Unlike a script it shares the process with
others, whose neighbours may have the same names, and it may be edited and run again.
"""

import ast
import hashlib
import os
import sys
import sysconfig
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache, reduce
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NamedTuple

from lewis_env.checks import InputError

OWN_PACKAGES = ("lewis_env", "lewis_agents", "lewis_harness")
BOUND_IMPORT = "_bound "  # begins the name of a global that holds what a function imports

_LIBRARIES = sysconfig.get_path("purelib")  # it imports, so it cannot be asked during an import
_lock = threading.RLock()
_loads: list["_Load"] = []  # the last one, whose modules and paths are still to be cleared away
_importable: dict[Path, set[str]] = {}  # by each folder that a file was run from


def run_file(path: Path) -> ModuleType:
    path = path.expanduser().resolve()
    if not path.is_file():
        raise InputError(f"learner file {str(path)!r} does not exist")
    digest = hashlib.sha256(bytes(path) + path.read_bytes()).hexdigest()[:16]
    module = UserModule(f"_lewis_file_{digest}")
    module.__file__ = str(path)
    with _lock, _importing_from(path.parent) as load:
        sys.modules[module.__name__] = module
        load.run(module)
        load.bind_imports()
    _send_by_value(module)
    return module


def is_installed(package: str, file: str | None) -> bool:
    """Whether a top-level package with this file is Python's or a library's, not the user's."""
    if package in sys.stdlib_module_names:
        return True
    file = file or ""
    in_site = "site-packages" in file or "dist-packages" in file
    return package != "__main__" and (in_site or file.startswith(_LIBRARIES))


def is_users(package: str) -> bool:
    """Whether a top-level package can be imported, and is neither ours nor installed."""
    if package in OWN_PACKAGES or package in sys.stdlib_module_names:
        return False
    with suppress(ImportError, ValueError):
        if spec := find_spec(package):
            return not is_installed(package, _location(spec))
    return False


class UserModule(ModuleType):
    """Pickled whole, since a worker may have no copy of its file, or another of that name."""

    def __reduce__(self) -> tuple[Any, ...]:
        local = ("__builtins__", "__loader__", "__spec__")
        state = {name: value for name, value in vars(self).items() if name not in local}
        return UserModule, (self.__name__,), state


class _Import(NamedTuple):
    """An import inside a function."""

    variable: str
    module: str
    names: tuple[str, ...]
    level: int


class _Load:
    """While a file runs, this finds and loads its neighbours, and never from bytecode."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.path_before = folder, sys.path[:]
        self.modules: dict[str, ModuleType] = {}
        self.paths: list[str] = []
        self._unbound: list[tuple[ModuleType, _Import]] = []

    def find_spec(self, name: str, path: Sequence[str] | None, _: Any = None) -> ModuleSpec | None:
        package = name.partition(".")[0]
        if package in OWN_PACKAGES or (path is not None and package not in self.modules):
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is None or (path is None and not self._is_neighbour(spec)):
            return None
        if spec.origin is None:  # a folder without __init__.py, whose path would follow sys.path
            spec.submodule_search_locations = list(spec.submodule_search_locations or ())
        elif not isinstance(spec.loader, SourceFileLoader):
            return None
        spec.loader = self  # type: ignore[assignment]
        return spec

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        self.modules[spec.name] = UserModule(spec.name)
        return self.modules[spec.name]

    def exec_module(self, module: ModuleType) -> None:
        if getattr(module, "__file__", None):
            self.run(module)
        _send_by_value(module)

    def run(self, module: ModuleType) -> None:
        file = str(module.__file__)
        code, imports = _compiled(Path(file).read_bytes(), file)
        vars(module).update({each.variable: None for each in imports})
        self._unbound += [(module, each) for each in imports]
        exec(code, vars(module))

    def bind_imports(self) -> None:
        """Import now what functions will, while the names still mean this folder's modules."""
        while self._unbound:
            module, (variable, name, names, level) = self._unbound.pop(0)
            if level or is_users(name.partition(".")[0]):
                with suppress(Exception, SystemExit):  # the function will say so, if it gets there
                    found = __import__(name, vars(module), None, names, level)
                    if all(hasattr(found, each) for each in names):
                        setattr(module, variable, found)

    def clear_away(self) -> None:
        for name, module in self.modules.items():
            if sys.modules.get(name) is module:
                del sys.modules[name]
        sys.path[:] = [entry for entry in sys.path if entry not in self.paths]
        self.paths = []

    def _is_neighbour(self, spec: ModuleSpec) -> bool:
        """In the file's folder, or in one that the file has put on the path."""
        if is_installed(spec.name, _location(spec)):
            return False
        added = [Path(entry).resolve() for entry in sys.path if entry not in self.path_before]
        home = _home(spec)
        if home == self.folder or home in added:
            _importable[self.folder].add(spec.name)
            return True
        return False


@contextmanager
def _importing_from(folder: Path) -> Iterator[_Load]:
    while _loads:
        _loads.pop().clear_away()
    PathFinder.invalidate_caches()
    names = _importable[folder] = _module_names(folder)
    hidden = _hide_namesakes(folder, names)
    load = _Load(folder)
    sys.path.insert(0, str(folder))
    sys.meta_path.insert(sys.meta_path.index(PathFinder), load)
    try:
        yield load
    finally:
        sys.meta_path.remove(load)
        sys.path.remove(str(folder))
        if str(folder) not in sys.path:
            sys.path.append(str(folder))
        added = (entry for entry in sys.path if entry not in load.path_before)
        load.paths = [entry for entry in added if not is_installed("", str(entry))]
        _loads.append(load)
        # Neighbours stay importable, as by pickle, unless their names could mean another's.
        others = (theirs for other, theirs in _importable.items() if other != folder)
        if hidden or any(names & theirs for theirs in others):
            load.clear_away()
        sys.modules.update(hidden)


def _hide_namesakes(folder: Path, names: set[str]) -> dict[str, ModuleType]:
    """Take out of `sys.modules` what the program has imported from elsewhere under these names."""
    foreign = set()
    for name in filter(is_users, names & sys.modules.keys()):
        loaded, here = find_spec(name), PathFinder.find_spec(name, [str(folder)])
        if loaded and _home(loaded) == folder:  # the program shares it with the file
            _send_by_value(sys.modules[name])
        elif loaded and here and (here.origin or not loaded.origin):
            foreign.add(name)
    hidden = [name for name in sys.modules if name.partition(".")[0] in foreign]
    return {name: sys.modules.pop(name) for name in hidden}


def _module_names(folder: Path) -> set[str]:
    with os.scandir(folder) as entries:
        names = {
            e.name.removesuffix(".py") for e in entries if e.name.endswith(".py") or e.is_dir()
        }
    return {name for name in names if name.isidentifier() and not name.startswith("__")}


def _location(spec: ModuleSpec) -> str:
    return next(iter(spec.submodule_search_locations or ()), spec.origin or "")


def _home(spec: ModuleSpec) -> Path:
    """The folder from which a top-level module or package is imported."""
    return Path(_location(spec)).parent.resolve()


def _send_by_value(module: ModuleType) -> None:
    import cloudpickle

    if module.__name__ in sys.modules:
        cloudpickle.register_pickle_by_value(module)


@lru_cache(maxsize=256)
def _compiled(source: bytes, file: str) -> tuple[CodeType, list[_Import]]:
    binder = _ImportBinder()
    tree = ast.fix_missing_locations(binder.visit(ast.parse(source, file)))
    return compile(tree, file, "exec", dont_inherit=True), binder.imports


class _ImportBinder(ast.NodeTransformer):
    """Lets an import inside a function take its module from a global, if that has been set.

    `from a import b` becomes `if bound: b = bound.b`, with the statement itself as the `else`.
    """

    def __init__(self) -> None:
        self.imports: list[_Import] = []
        self._depth = 0

    def visit_FunctionDef(self, node: ast.AST) -> ast.AST:
        self._depth += 1
        self.generic_visit(node)
        self._depth -= 1
        return node

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_Import(self, node: ast.Import) -> list[ast.stmt]:
        statements = []
        for alias in node.names:
            package, *inner = alias.name.split(".")
            targets = {alias.asname: inner} if alias.asname else {package: []}
            single = ast.copy_location(ast.Import([alias]), node)
            statements.append(self._bound(single, alias.name, (), 0, targets))
        return statements

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.stmt:
        names = tuple(alias.name for alias in node.names)
        targets = {alias.asname or alias.name: [alias.name] for alias in node.names}
        return self._bound(node, node.module or "", names, node.level, targets)

    def _bound(
        self,
        node: ast.stmt,
        module: str,
        names: tuple[str, ...],
        level: int,
        targets: dict[str, list[str]],
    ) -> ast.stmt:
        """`targets` has, for each name that is set, the attributes that lead to its value."""
        if not self._depth:
            return node
        variable = BOUND_IMPORT + ast.unparse(node)
        self.imports.append(_Import(variable, module, names, level))
        bound: ast.expr = ast.Name(variable, ast.Load())
        assignments: list[ast.stmt] = [
            ast.Assign([ast.Name(target, ast.Store())], reduce(_attribute, path, bound))
            for target, path in targets.items()
        ]
        return ast.copy_location(ast.If(bound, assignments, [node]), node)


def _attribute(value: ast.expr, name: str) -> ast.expr:
    return ast.Attribute(value, name, ast.Load())
