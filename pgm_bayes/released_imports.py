"""Modules that have moved, but that programs import or that released pickles name."""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

# Each old module, with the present module and the names that have changed.
MOVED = {
    "classifiers.incremental": (
        "classifiers.contract.classifier",
        {"IncrementalClassifier": "BayesClassifier"},
    ),
    "io.cross_check": ("interop.cross_check", {}),
    "io.draft": ("io.formats.builder", {"Draft": "NetworkBuilder"}),
    "learning.fitter": ("learning.parameters.structure", {"Dag": "Structure"}),
    "learning.score_kernels": ("learning.scoring.kernels", {}),
    "learning.scorer": ("learning.scoring.criteria", {}),
}


class _Importer:
    """A finder and loader for `sys.meta_path`, which answers for the old modules alone."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        package, _dot, rest = name.partition(".")
        return ModuleSpec(name, self) if package == "pgm_bayes" and rest in MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        present, renamed = MOVED[module.__name__.removeprefix("pgm_bayes.")]
        names = vars(importlib.import_module(f"pgm_bayes.{present}"))
        vars(module).update({name: names[name] for name in names if not name.startswith("_")})
        vars(module).update({old: names[new] for old, new in renamed.items()})


def install() -> None:
    """Make the old modules importable."""
    sys.meta_path.append(_Importer())  # type: ignore[arg-type]
