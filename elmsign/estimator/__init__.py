"""ELMs as scikit-learn estimators, over the same fit as the command line."""

try:
    from sklearn.utils.validation import validate_data  # noqa: F401
except ImportError as error:
    raise ImportError(
        "The estimators need scikit-learn 1.6 or later. Install elmsign with its sklearn extra: "
        'pip install ".[sklearn]" in a clone.'
    ) from error

from elmsign.estimator.classifier import ELMClassifier
from elmsign.estimator.regressor import ELMRegressor
from elmsign.estimator.transformers import ELMEmbedding, ELMTransformer

__all__ = ["ELMClassifier", "ELMEmbedding", "ELMRegressor", "ELMTransformer"]
