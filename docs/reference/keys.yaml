# What each config key means. scripts/manual.py joins this with the code's defaults and values.
Data:
  dataset: >-
    What to learn: a [built-in set](data.md), a [table](tables.md), a folder of
    [pictures](pictures.md) or of [scenes](scenes.md). A name wins over a folder, so write `./yale`
    for the folder.
  task: Whether to predict a class, a number or boxes. A built-in data set brings its own.
  label_column: >-
    The column to predict. A position is written `1`, `-1`, `first` or `last`.
  label_file: The labels of a bare array, or a table of file names and labels for a flat folder.
  class_names: Names for numbered classes.
  weight_column: Gives each row a weight. A weight of 2 counts as two copies of the row.
  crops: >-
    For a detector: cropped signs to learn from, beside the scenes. `drawn` stands for signs that
    elmsign draws itself.

Columns of a table:
  ignore_columns: These are never inputs.
  input_columns: These are the only inputs, whatever they look like.
  categories: >-
    Columns that become one input for each word. `auto` takes every column with at most 100 words
    that recur.
  missing_values: >-
    Codes for "unknown". In an input, such a cell is a gap. A row whose label is such a code is left
    out.
  giveaways: >-
    Whether row numbers and recodings of the label are
    [left out](tables.md#which-columns-are-inputs).
  wild_cells: >-
    What happens to values that lie [far from all others](tables.md#wild-cells).

The split:
  test_dataset: Score on this data, on its own test set if it has one, and else on all its rows.
  test_label_file: The labels of `test_dataset`, in any form that `label_file` takes.
  new_classes: >-
    What to do with test rows of a class that training lacks: stop, or count them as errors.
  test_fraction: The share of each class's groups that is set aside where there is no test set.
  group_column: Rows with the same value here stay on one side of every split.
  group_pattern: >-
    The same for pictures and scenes. The first bracket names the group, from the file's name or else
    its path.
  order_column: >-
    The last rows in this order are the test set, and nothing later trains for something earlier.
    `row` is the file's order.
  order_gap: With `order_column`, this many rows are left out before each held-out stretch.
  per_class: Train on this many rows a class. The other groups are the test set.
  fold: >-
    Train without the K-th of N parts of the training rows, and score on that part. The test rows are
    not read.
  subset: >-
    Train on this share of each class's groups, and on one at least. Smaller shares nest in larger
    ones.
  frames: Train on at most this many evenly spaced rows of each group.
  seed: Draws the splits, the hidden layer, the filters and the jitter.

Pictures:
  features: >-
    How a picture becomes [numbers](pictures.md#features). Unset, it is `hog1` for `gtsrb-hog`,
    `pixels` for the face sets, and `fields` for other pictures.
  banks: >-
    The [receptive fields](pictures.md#banks) to use. Each entry is one ELM, and their outputs are
    averaged. `a+b` joins two banks in one ELM.
  backbone: A [pretrained network](pictures.md#backbones) that gives the features, in place of `banks`.
  augment: How many [jittered](pictures.md#jitter) rows to add, equally many for each class.
  drawings: How many rows to add in which a [drawn speed limit](pictures.md#jitter) replaces a real one.
  mirror: >-
    Whether jitter may mirror a sign whose mirror image is a class too, as "keep left" is of "keep
    right".
  views: Average the outputs over this many slightly scaled, turned and shifted crops.

The hidden layer:
  hidden: The number of nodes, L. `input` means as many as there are inputs. Not read with `fields`.
  activation: >-
    The [kind of node](../how/methods.md#nodes): `sigmoid`, `sine`, `hardlim`, `tanh`, `relu`,
    `linear`, `raf`, `gaussian` or `mixed`. Unset, it is [`auto`](config.md#activation-auto) for a
    table, `relu` for a backbone, and else `sigmoid`. Not read with `fields`, or by the methods `raf` and `kernel`.
  draw: >-
    How W and b are drawn: `uniform`, `anchored` or [your own way](sweeps.md#your-own-method). Unset,
    the activation decides.
  weight_scale: The random weights lie between minus and plus this.
  scale: >-
    How the inputs are [scaled](config.md#scaling). Unset, it is `range` for a table's classes,
    `length` for its regression, `contrast` for a backbone, and else `none`.
  layers: The widths of [ELM autoencoders](../how/methods.md#stacked-layers) below the hidden layer.
  layer_ridge: Their penalty. A larger one leaves less of the inputs' weak directions.

The method and its penalty:
  method: >-
    `elm`, `weighted`, `kernel`, `mcvelm`, `gelm`, `ielm`, `ielm-projected`, `raf`, `pruned` or
    `semi-supervised`: see [Methods](../how/methods.md). A sweep also takes
    [baselines](sweeps.md#baselines).
  C: The larger, the weaker the penalty. `auto` chooses it on held-out training rows.
  validation: >-
    How `auto` chooses: on a held-out fifth, or by leaving out one row or group at a time.
  eta: In both IELM forms, the scatter between classes counts by 1 − `eta`.
  graph_weight: The λ of `gelm` and `semi-supervised`.
  ridge: >-
    `mcvelm` and both IELM forms add this times I. Unset, it is a millionth of the mean diagonal of
    HᵀH.
  weighting: How `weighted` and `semi-supervised` even out the classes' sizes.
  gamma: The γ of `kernel`. Unset, it is 1 / (inputs · variance of the training values).
  labelled: >-
    Keep this many labels a class, and hide the others. Only `semi-supervised` uses the hidden rows.
  neighbours: The graph of `semi-supervised` joins each row to this many nearest ones.
  laplacian: Whether that graph's Laplacian is normalized by the rows' degrees.
  graph_power: The power of that Laplacian.
  precision: The number type of the [sums](config.md#precision).
  solver: >-
    The dual solves an N×N system in place of an L×L one. `auto` takes it where it applies and there
    are fewer rows than nodes.

Adding rows later:
  keep_statistics: Keep the sums in the run, so that [rows can be added](runs.md#adding-rows-later).
  continue_from: Add this config's rows to that run's sums.
  forget: The share of their weight that the earlier rows lose in this step.

Sweeps:
  grid: Every combination of the listed values [is run](sweeps.md#the-grid).
  repeats: How often each combination runs, each time with the next seed.
  cross_validation: Test every row once a repeat, in this many folds.
  labels: What figures and tables show in place of a method, key, value or data set.
  published: Other people's figures, which the summary prints as given.

The machine:
  memory: >-
    A fit that is estimated above this is refused. A bare number is MiB. Unset, it is what is free.
  threads: Unset, it is all cores, or the limit in `OPENBLAS_NUM_THREADS` or `OMP_NUM_THREADS`.
  device: Where the products run. See [GPU](runs.md#gpu).
