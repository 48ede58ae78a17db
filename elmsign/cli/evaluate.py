import json
from pathlib import Path
from typing import Any

import click

from elmsign.cli import options
from elmsign.cli.detect import classifier_option

GATE_FAILED = 1


def gate(flag: str, value: str, meaning: str, kind: Any = str) -> Any:
    return click.option(flag, metavar=value, help=meaning, type=kind, multiple=True)


@click.command(
    "eval",
    epilog="\b\nExample:\n  elmsign eval --min-accuracy 91%\n"
    "  elmsign eval runs/new --baseline runs/old --max-drop 0.2%\n"
    "  elmsign eval --predictions cnn.csv --dataset gtsrb-images --out results/cnn",
)
@click.argument("run", type=options.PATH, required=False)
@click.option("--data", metavar="PATH", help="Score on this data, not on the run's test rows.")
@click.option("--out", type=options.PATH, help="Folder for the results.  [default: the run]")
@options.json_option
@gate("--min-accuracy", "A", "Fail below this accuracy: 0.91 or 91%.")
@gate("--min-class-accuracy", "A", "Fail if any class is below this.")
@gate("--baseline", "RUN|FILE", "A run or metrics.json.", options.PATH)
@gate("--max-drop", "D", "Fail past this drop from --baseline.  [default: 0]")
@gate("--max-class-drop", "D", "Fail if any class drops further from --baseline.")
@gate("--max-rmse", "X", "Fail above this error of a regression.", float)
@gate("--min-r2", "X", "Fail below this R² of a regression.", float)
@gate("--min-map", "X", "Fail below this mean average precision of a detector.")
@gate("--min-map50", "X", "Fail below this map50 of a detector, by COCO's rule.")
@click.option("--strict", is_flag=True, help="Fail if train found the split suspect.")
@click.option(
    "--allow-seen", is_flag=True, help="Judge even if the model was trained on test rows."
)
@click.option(
    "--allow-new-classes", is_flag=True, help="Count rows of a class that training lacks as errors."
)
@click.option("--robustness", is_flag=True, help="Also score corrupted copies of the pictures.")
@click.option(
    "--robustness-rows",
    type=click.IntRange(1),
    metavar="N",
    help="How many pictures --robustness takes, at random.  [default: 2000]",
)
@click.option("--check", metavar="CONFIG", help="Only check the gates for a run of this config.")
@click.option("--predictions", type=options.PATH, help="Score this file from another model.")
@click.option("--dataset", metavar="NAME", help="The data set that --predictions is for.")
@click.option("--label-column", metavar="NAME", help="The labels, if --dataset is a table.")
@classifier_option
@click.option(
    "--class-map",
    type=options.PATH,
    metavar="FILE",
    help="A table that pairs the scenes' class names with the detector's.",
)
@options.data_dir_option
@options.runs_dir_option
def command(
    run: Path | None,
    data: str | None,
    out: Path | None,
    as_json: bool,
    strict: bool,
    allow_seen: bool,
    allow_new_classes: bool,
    robustness: bool,
    robustness_rows: int | None,
    check: str | None,
    predictions: Path | None,
    dataset: str | None,
    label_column: str | None,
    classifier: Path | None,
    class_map: Path | None,
    data_dir: Path,
    runs_dir: Path,
    **limits: tuple[Any, ...],
) -> None:
    """Score a run, by default the last one trained from this folder."""
    from elmsign.cli.summary import describe
    from elmsign.progress import printable
    from elmsign.scoring.evaluate import evaluate, evaluate_predictions
    from elmsign.scoring.gates import describe_gate

    gates = _gates(limits, allow_seen=allow_seen, strict=strict)
    if check:
        return _check(gates, check, misplaced=run or predictions or dataset or label_column)
    pictures = robustness_rows or 2000 * robustness
    if pictures and predictions:
        raise click.UsageError("--robustness needs a run's model, and --predictions has none.")
    common: dict[str, Any] = {"data_dir": data_dir, "runs_dir": runs_dir, "gates": gates}
    common["class_map"] = class_map
    if predictions is None:
        if dataset or label_column:
            raise click.UsageError("--dataset and --label-column need --predictions. Use --data.")
        common["allow_new_classes"] = allow_new_classes
        result = evaluate(
            run, data=data, out=out, robustness=pictures, classifier=classifier, **common
        )
    elif classifier:
        raise click.UsageError("--classifier names the boxes of a RUN, not those of --predictions.")
    elif out is None or data or bool(dataset) == bool(run):
        raise click.UsageError("--predictions needs --out, and either --dataset or a RUN.")
    else:
        result = evaluate_predictions(
            predictions, out=out, dataset=dataset, run=run, label_column=label_column, **common
        )
    click.echo(json.dumps(result.metrics, indent=2) if as_json else describe(result))
    for verdict in result.record.gates:
        click.echo(printable(describe_gate(verdict)), err=True)
    if not result.passed:
        raise click.exceptions.Exit(GATE_FAILED)


def _gates(limits: dict[str, tuple[Any, ...]], **switches: bool) -> Any:
    """Of a gate that is given twice, the stricter holds."""
    from elmsign.scoring.gates import LARGEST_BARE_DROP, Gates, flag, parse_share

    if len(baselines := set(limits.pop("baseline"))) > 1:
        raise click.UsageError("--baseline is given twice. Run eval once for each baseline.")
    values: dict[str, Any] = {"baseline": next(iter(baselines), None)}
    for name, given in limits.items():
        largest = LARGEST_BARE_DROP if name.endswith("drop") else 1
        each: list[Any] = [
            parse_share(flag(name), v, largest) if isinstance(v, str) else v for v in given
        ]
        for value in each:
            Gates(**values | {name: value})
        values[name] = (max if name.startswith("min") else min)(each, default=None)
    values |= switches
    return Gates(**values)


def _check(gates: Any, config: str, misplaced: object) -> None:
    from elmsign.config.loading import load_config
    from elmsign.task import task_named

    if misplaced or not (gates.given or gates.strict):
        raise click.UsageError("--check takes at least one gate, and no RUN or --predictions.")
    gates.check_task(task_named(load_config(config).task))
    gates.read_baseline()
