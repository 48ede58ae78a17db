"""Images to vectors: crops, jitter, HOG and receptive fields."""

from elmsign.features.banks import BANKS, DEFAULT_BANK
from elmsign.features.extractor import (
    SAMPLE_ROWS,
    Extractor,
    feature_width,
    fit_extractor,
    load_extractor,
    sees_whole,
)
from elmsign.features.jitter import MAX_VIEWS, plan_jitter, view_warps

__all__ = [
    "BANKS",
    "DEFAULT_BANK",
    "MAX_VIEWS",
    "SAMPLE_ROWS",
    "Extractor",
    "feature_width",
    "fit_extractor",
    "load_extractor",
    "plan_jitter",
    "sees_whole",
    "view_warps",
]
