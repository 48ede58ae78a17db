"""Rows and settings in, a model out. Nothing here knows a file, a config or a data set."""

from elmsign.fit.earlier import Earlier
from elmsign.fit.fitting import fit, fit_each
from elmsign.fit.result import Fit
from elmsign.fit.settings import Settings

__all__ = ["Earlier", "Fit", "Settings", "fit", "fit_each"]
