"""A hash of a model's settings, and of all the user's code and values that it can reach.

Installed libraries count by name and version. Anything else counts by its compiled code, so a class
that a notebook cell redefines, or a helper that it calls, changes the hash.
"""

import dis
import functools
import hashlib
import importlib.util
import site
import sys
import sysconfig
import types
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd

_PLAIN = (str, bytes, int, float, complex, bool, type(None), type(...), range)
# Code that names one of these can depend on what no hash sees.
_UNPROVABLE = {
    "open",
    "eval",
    "exec",
    "globals",
    "environ",
    "getenv",
    "read_text",
    "read_bytes",
    "load",
    "loadtxt",
    "read_csv",
    "read_table",
    "import_module",
    "__import__",
}
_BOOKKEEPING = {
    "__dict__",
    "__weakref__",
    "__doc__",
    "__slotnames__",
    "_abc_impl",
    "__firstlineno__",
    "__annotations__",
    "__dataclass_fields__",
    "__dataclass_params__",
}
_LIBRARY_FOLDERS = [
    Path(folder).resolve()
    for folder in (
        sysconfig.get_path("stdlib"),
        *site.getsitepackages(),
        site.getusersitepackages(),
    )
]


class _UnprovableError(Exception):
    pass


def fingerprint(value: Any) -> str | None:
    """The hash; or None if the value's behaviour could change without changing it."""
    try:
        return _Hasher().digest(value)
    except Exception:  # Taking someone else's object apart can raise anything.
        return None


class _Hasher:
    def __init__(self) -> None:
        # Each object is kept, so that no other can take its id.
        self.seen: dict[int, tuple[int, Any]] = {}

    def digest(self, value: Any) -> str:
        if type(value) in _PLAIN:
            return repr(value)
        if not isinstance(value, tuple | frozenset):
            if id(value) in self.seen:
                return f"#{self.seen[id(value)][0]}"
            self.seen[id(value)] = len(self.seen), value
        parts = [self.digest(part) for part in _parts(value)]
        return hashlib.sha256(repr([type(value).__name__, parts]).encode()).hexdigest()


def _parts(value: Any) -> Iterator[Any]:
    if type(value) in (list, tuple):
        yield from value
    elif type(value) in (dict, types.MappingProxyType):
        yield from value.items()
    elif type(value) in (set, frozenset):
        yield from sorted(value, key=repr)
    elif isinstance(value, pd.DataFrame | pd.Series | np.generic) or (
        type(value) is np.ndarray and value.dtype != object
    ):
        yield joblib.hash(value)
    elif isinstance(value, types.CodeType):
        yield from (
            value.co_code,
            value.co_consts,
            value.co_names,
            value.co_varnames,
            value.co_exceptiontable,
        )
    elif isinstance(value, types.ModuleType):
        yield _library(value.__name__) or _own(vars(value), skip_dunders=True)
    elif isinstance(value, type):
        yield value.__qualname__
        yield _library(value.__module__) or (value.__bases__, _own(vars(value)))
    elif isinstance(value, types.FunctionType):
        yield from _function_parts(value)
    elif isinstance(value, types.MethodType):
        yield from (value.__func__, value.__self__)
    elif isinstance(value, property):
        yield from (value.fget, value.fset)
    elif isinstance(value, functools.cached_property):
        yield value.func
    elif "__wrapped__" in getattr(value, "__dict__", ()) or isinstance(
        value, staticmethod | classmethod
    ):
        yield value.__wrapped__
    elif isinstance(value, types.BuiltinFunctionType):
        yield from (value.__qualname__, value.__self__)
    elif isinstance(value, np.ufunc | types.MemberDescriptorType):
        yield value.__name__
    elif isinstance(reduced := value.__reduce_ex__(4), str):
        yield from (reduced, type(value))
    else:
        yield from (list(part) if isinstance(part, Iterator) else part for part in reduced)


def _function_parts(function: types.FunctionType) -> Iterator[Any]:
    library = _library(function.__globals__.get("__name__", ""))
    yield function.__qualname__
    yield [cell.cell_contents for cell in function.__closure__ or ()]
    if library and "<lambda>" not in function.__qualname__:
        yield library
        return
    yield from (function.__code__, function.__defaults__, function.__kwdefaults__, vars(function))
    for step in _instructions(function.__code__):
        if (
            step.opname.startswith(("LOAD_GLOBAL", "LOAD_NAME", "LOAD_ATTR", "LOAD_METHOD"))
            and step.argval in _UNPROVABLE
        ):
            raise _UnprovableError
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield function.__globals__.get(step.argval)
        elif step.opname == "IMPORT_NAME":
            yield _library(step.argval) or sys.modules[step.argval]


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _instructions(constant)


def _own(names: Mapping[str, Any], skip_dunders: bool = False) -> dict[str, Any]:
    return {
        name: value
        for name, value in names.items()
        if name not in _BOOKKEEPING and not (skip_dunders and name.startswith("__"))
    }


def _library(module: str) -> str | None:
    """An installed module's name and version. A module of the user's own has none."""
    package = module.partition(".")[0]
    if package == "pgm_bayes":
        return f"{module} {_our_source()}"
    if not package or package == "__main__":
        return None
    if package in sys.builtin_module_names:
        return module
    loaded = sys.modules.get(package)
    spec = getattr(loaded, "__spec__", None) if loaded else importlib.util.find_spec(package)
    origin = getattr(loaded, "__file__", None) or (spec and spec.origin)
    if not origin or not any(
        Path(origin).resolve().is_relative_to(each) for each in _LIBRARY_FOLDERS
    ):
        return None
    return f"{module} {getattr(loaded, '__version__', '') or Path(origin).stat().st_mtime}"


@functools.cache
def _our_source() -> str:
    """Our code can change while its version does not, in a checkout."""
    files = sorted(Path(__file__).parent.parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
