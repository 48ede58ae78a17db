"""Traffic-sign recognition with extreme learning machines.

The names below load on first use, so that the command line starts at once and scikit-learn is
needed only for the estimators.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from elmsign.errors import DataError, ElmsignError, SingularError, UsageError
from elmsign.version import VERSION

if TYPE_CHECKING:
    from elmsign.elm.hidden import ACTIVATIONS as ACTIVATIONS
    from elmsign.elm.methods import METHODS as METHODS
    from elmsign.elm.methods import Method as Method
    from elmsign.estimator import ELMClassifier as ELMClassifier
    from elmsign.estimator import ELMEmbedding as ELMEmbedding
    from elmsign.estimator import ELMRegressor as ELMRegressor
    from elmsign.estimator import ELMTransformer as ELMTransformer
    from elmsign.model import Model as Model
    from elmsign.runs.detect import detect as detect
    from elmsign.runs.folder import load as load
    from elmsign.runs.train import train as train
    from elmsign.scoring.evaluate import evaluate as evaluate
    from elmsign.sweeps import sweep as sweep

__version__ = VERSION
__all__ = ["DataError", "ElmsignError", "SingularError", "UsageError"]

_HOMES = {
    "ACTIVATIONS": "elm.hidden",
    "METHODS": "elm.methods",
    "Method": "elm.methods",
    "Model": "model",
    "train": "runs.train",
    "evaluate": "scoring.evaluate",
    "sweep": "sweeps",
    "detect": "runs.detect",
    "load": "runs.folder",
    "ELMClassifier": "estimator",
    "ELMEmbedding": "estimator",
    "ELMRegressor": "estimator",
    "ELMTransformer": "estimator",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'elmsign' has no attribute {name!r}")
    return getattr(import_module(f"elmsign.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, *_HOMES]
