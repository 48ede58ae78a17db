"""The built-in data sets, and the lists that follow from their entries."""

import importlib
import pkgutil

from elmsign.datasets import builtin
from elmsign.datasets.rows import Kind

BUILT_IN: dict[str, builtin.BuiltIn] = {
    name: described
    for module in pkgutil.iter_modules(builtin.__path__, f"{builtin.__name__}.")
    for name, described in importlib.import_module(module.name).SETS.items()
}
ARCHIVES = {name: described.archives for name, described in BUILT_IN.items()}
KINDS: dict[str, Kind] = {name: described.schema.kind for name, described in BUILT_IN.items()}
KINDS["synthetic"] = "table"
TASKS = {name: described.task for name, described in BUILT_IN.items()}
TASKS["synthetic"] = "classification"
FORM_OWNERS = {
    form: name
    for name, described in BUILT_IN.items()
    for form in described.forms
    if form != "images"
}
"""The values of `download --features`, each with the set that has it."""
DEFAULT_SET = "gtsrb-hog"
