"""Print the command that runs a config, and then the data sets to download for it."""

import sys

from elmsign.config.loading import read_settings
from elmsign.config.schema import DEFAULTS
from elmsign.datasets.catalog import ARCHIVES
from elmsign.errors import ElmsignError

try:
    settings = read_settings(sys.argv[1], {})
except ElmsignError as error:
    print(f"Error: {error}", file=sys.stderr)
    sys.exit(error.exit_code)

named = [settings.get("test_dataset")]
for grid in settings.get("grid") or [{}]:
    value = grid.get("dataset", settings.get("dataset", DEFAULTS.dataset))
    named += value if isinstance(value, list) else [value]
command = "sweep" if {"grid", "repeats"} & settings.keys() else "train"
print(command, *(name for name in ARCHIVES if name in named))
