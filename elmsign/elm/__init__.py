"""Hidden layers, statistics, penalties and solvers: arrays in, arrays out."""
