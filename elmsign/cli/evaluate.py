import json
from pathlib import Path

import click

from elmsign.cli import options

GATE_FAILED = 1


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
@click.option("--min-accuracy", metavar="A", help="Fail below this accuracy: 0.91 or 91%.")
@click.option("--min-class-accuracy", metavar="A", help="Fail if any class is below this.")
@click.option("--baseline", type=options.PATH, metavar="RUN|FILE", help="A run or metrics.json.")
@click.option("--max-drop", metavar="D", help="Fail past this drop from --baseline.  [default: 0]")
@click.option("--predictions", type=options.PATH, help="Score this file from another model.")
@click.option("--dataset", metavar="NAME", help="The data set that --predictions is for.")
@click.option("--label-column", metavar="NAME", help="The labels, if --dataset is a table.")
@options.data_dir_option
@options.runs_dir_option
def command(
    run: Path | None,
    data: str | None,
    out: Path | None,
    as_json: bool,
    min_accuracy: str | None,
    min_class_accuracy: str | None,
    baseline: Path | None,
    max_drop: str | None,
    predictions: Path | None,
    dataset: str | None,
    label_column: str | None,
    data_dir: Path,
    runs_dir: Path,
) -> None:
    """Score a run, by default the last one trained from this folder."""
    from elmsign.cli.summary import describe, describe_gate
    from elmsign.scoring.evaluate import evaluate, evaluate_predictions
    from elmsign.scoring.gates import LARGEST_BARE_DROP, Gates, parse_share

    gates = Gates(
        parse_share("--min-accuracy", min_accuracy),
        parse_share("--min-class-accuracy", min_class_accuracy),
        baseline,
        parse_share("--max-drop", max_drop, LARGEST_BARE_DROP),
    )
    if predictions is None:
        if dataset or label_column:
            raise click.UsageError("--dataset and --label-column need --predictions. Use --data.")
        result = evaluate(
            run, data=data, out=out, data_dir=data_dir, runs_dir=runs_dir, gates=gates
        )
    elif out is None or data or bool(dataset) == bool(run):
        raise click.UsageError("--predictions needs --out, and either --dataset or a RUN.")
    else:
        result = evaluate_predictions(
            predictions,
            out=out,
            dataset=dataset,
            run=run,
            label_column=label_column,
            data_dir=data_dir,
            runs_dir=runs_dir,
            gates=gates,
        )
    click.echo(json.dumps(result.metrics, indent=2) if as_json else describe(result))
    for gate in result.metrics["gates"]:
        click.echo(describe_gate(gate), err=True)
    if not result.passed:
        raise click.exceptions.Exit(GATE_FAILED)
