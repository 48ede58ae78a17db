"""Extreme learning machines for traffic signs, pictures and tables.

`__all__` is the public API. Its names load on first use, so that the command line starts at once
and scikit-learn is needed only for the estimators.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from elmsign.version import VERSION

if TYPE_CHECKING:
    from elmsign.elm.hidden import ACTIVATIONS as ACTIVATIONS
    from elmsign.elm.hidden import DRAWS as DRAWS
    from elmsign.elm.hidden import Drawing as Drawing
    from elmsign.elm.methods import METHODS as METHODS
    from elmsign.elm.methods import Method as Method
    from elmsign.errors import DataError as DataError
    from elmsign.errors import ElmsignError as ElmsignError
    from elmsign.errors import SingularError as SingularError
    from elmsign.errors import UsageError as UsageError
    from elmsign.estimator import ELMClassifier as ELMClassifier
    from elmsign.estimator import ELMEmbedding as ELMEmbedding
    from elmsign.estimator import ELMRegressor as ELMRegressor
    from elmsign.estimator import ELMTransformer as ELMTransformer
    from elmsign.model import Model as Model
    from elmsign.pages.inventory import inventory as inventory
    from elmsign.pages.page import report as report
    from elmsign.runs.detect import detect as detect
    from elmsign.runs.export import export as export
    from elmsign.runs.folder import load as load
    from elmsign.runs.train import train as train
    from elmsign.scoring.compare import compare as compare
    from elmsign.scoring.evaluate import evaluate as evaluate
    from elmsign.scoring.gates import Gates as Gates
    from elmsign.sweeps import sweep as sweep

__version__ = VERSION

_HOMES = {
    "train": "runs.train",
    "evaluate": "scoring.evaluate",
    "load": "runs.folder",
    "sweep": "sweeps",
    "compare": "scoring.compare",
    "report": "pages.page",
    "detect": "runs.detect",
    "inventory": "pages.inventory",
    "export": "runs.export",
    "Model": "model",
    "Gates": "scoring.gates",
    "ACTIVATIONS": "elm.hidden",
    "DRAWS": "elm.hidden",
    "Drawing": "elm.hidden",
    "METHODS": "elm.methods",
    "Method": "elm.methods",
    "ElmsignError": "errors",
    "UsageError": "errors",
    "DataError": "errors",
    "SingularError": "errors",
    "ELMClassifier": "estimator",
    "ELMRegressor": "estimator",
    "ELMTransformer": "estimator",
    "ELMEmbedding": "estimator",
}
# `from elmsign import *` must also work without scikit-learn.
__all__ = [name for name, home in _HOMES.items() if home != "estimator" or find_spec("sklearn")]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'elmsign' has no attribute {name!r}")
    return getattr(import_module(f"elmsign.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(_HOMES)
