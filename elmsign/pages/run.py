"""A run's part of the report. Call it within `styled`."""

from pathlib import Path
from typing import Any

import numpy as np

from elmsign.pages import curves
from elmsign.pages.images import misread
from elmsign.pages.repeat import run_config
from elmsign.scoring import published, robustness
from elmsign.scoring.metrics import Scores
from elmsign.scoring.plots import shortened, significant
from elmsign.scoring.results import Result

MATRIX_CLASSES = 64
CONFUSIONS = 8


def run_section(result: Result, data_dir: Path, budget: int) -> dict[str, Any]:
    """`budget` is what its images may take, in bytes."""
    m, scores, training = result.metrics, result.scores, result.training
    title = f"{shortened(result.name, 40)} on {shortened(m.dataset, 40)}{result.mark}"
    section = {"name": result.name, "result": result, "title": title}
    figures = {}
    if training and training.validation:
        figures["validation"] = curves.validation_curve(
            training.validation, training.parameters, title
        )
    if isinstance(scores, Scores):
        section |= _classes(result, data_dir, budget)
        section["robustness"] = stressed = robustness.stored(result.folder, vars(m))
        figures["robustness"] = stressed and stressed.figure(m.dataset + result.mark)
    else:
        section["targets"] = [["Target", "RMSE", "MAE", "R²"]] + [
            [name, significant(own["rmse"]), significant(own["mae"]), f"{own['r2']:.4f}"]
            for name, own in result.figures["targets"].items()
        ]
        figures["predicted"] = curves.predicted_against_true(
            scores.true, scores.predicted, scores.targets, title
        )
    figures = {name: figure for name, figure in figures.items() if figure}
    return section | {
        "config": run_config(result.settings or {}),
        "figures": figures,
        "images": {name: curves.embedded(figure) for name, figure in figures.items()},
    }


def _classes(result: Result, data_dir: Path, budget: int) -> dict[str, Any]:
    scores = result.scores
    classes = _matrix_classes(scores)
    errors = misread(result, classes, data_dir, budget)
    confusions = [
        (true, said, count)
        for true, said, count in scores.commonest_confusions(CONFUSIONS)
        if true in classes and said in classes
    ]
    figures = [*published.PUBLISHED.items(), (None, scores.accuracy)] * bool(
        result.metrics.published
    )
    return {
        "published": sorted(figures, key=lambda figure: -figure[1]),
        "groups": scores.group_lines(),
        "classes": scores.class_lines(),
        "matrix_classes": classes,
        "matrix": scores.confusion[np.ix_(classes, classes)].tolist(),
        "support": scores.support.tolist(),
        "confusions": confusions,
        "for_script": {
            "names": {str(c): scores.class_names[c] for c in classes},
            "support": {str(c): int(scores.support[c]) for c in classes},
            "cells": errors.cells,
            "note": errors.note,
            "mark": result.mark,
        },
    }


def _matrix_classes(scores: Scores) -> list[int]:
    """Every class, or as many of those in the commonest confusions as a page can show."""
    everyone = range(len(scores.class_ids))
    confused = [c for pair in scores.commonest_confusions(MATRIX_CLASSES**2) for c in pair[:2]]
    return sorted(list(dict.fromkeys([*confused, *everyone]))[:MATRIX_CLASSES])
