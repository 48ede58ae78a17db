"""Export runs, and count how often ONNX Runtime names the class that `predict` does.

Both get the test rows as users have them: pictures without their boxes.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from elmsign.machine import threads
from elmsign.model.export import export
from elmsign.runs.folder import open_run
from elmsign.scoring.rows import scored_rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, nargs="+")
    parser.add_argument("--data-dir", type=Path, default=Path("data"))
    options = parser.parse_args()
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = threads()
    print("run,rows,agreeing,right_in_onnx,right_in_elmsign,mib")
    for run in map(open_run, options.runs):
        model = run.model()
        with tempfile.TemporaryDirectory() as folder:
            export(model, path := Path(folder, "model.onnx"))
            session, size = onnxruntime.InferenceSession(path, settings), path.stat().st_size
        rows = scored_rows(run, model, options.data_dir).for_model(model.schema, model.inputs)
        if model.kind == "images":
            given: Any = [picture.pixels for picture in rows.read()]
            scores = [session.run(["scores"], {"image": pixels})[0] for pixels in given]
        else:
            given = rows.read()
            parts = np.array_split(np.asarray(given, np.float32), 16)
            scores = [session.run(["scores"], {"X": part})[0] for part in parts]
        theirs, ours = np.vstack(scores).argmax(1), model.decision_function(given).argmax(1)
        counts = (theirs == ours).sum(), (theirs == rows.labels).sum(), (ours == rows.labels).sum()
        print(run.folder.name, len(rows), *counts, f"{size / 2**20:.1f}", sep=",")


if __name__ == "__main__":
    main()
