from pathlib import Path

import numpy as np
import pytest

from elmsign.config.grid import load_grid
from elmsign.errors import UsageError


def written(text):
    Path("grid.yaml").write_text("dataset: synthetic\n" + text)
    return "grid.yaml"


def points(grid):
    return [(*cell.point, cell.config.seed) for cell in grid.cells]


def test_a_grid_is_the_product_of_its_lists_and_its_repeats():
    grid = load_grid(written("seed: 7\nrepeats: 2\ngrid: {Hidden: [10, 2e1], c: [1e3]}"))
    assert grid.keys == ("hidden", "C")
    assert points(grid) == [(h, "1000", seed) for h in ("10", "20") for seed in (7, 8)]
    assert [cell.config.hidden for cell in grid.cells] == [10, 10, 20, 20]


def test_a_list_of_maps_fills_in_from_above_and_drops_doubles():
    text = "hidden: 30\ngrid:\n- method: [elm, elm]\n- {method: ielm, eta: [0, 1]}\n- hidden: [30]"
    expected = [("elm", "", "30", 0), ("ielm", "0", "30", 0), ("ielm", "1", "30", 0)]
    assert points(load_grid(written(text))) == expected


def test_a_method_ignores_the_keys_of_others():
    grid = load_grid(written("graph_weight: 3\ngrid: {method: [elm, gelm], eta: [0, 1]}"))
    assert [cell.config.graph_weight for cell in grid.cells] == [1, 1, 3, 3]
    assert grid.cells[0].config == grid.cells[1].config


def test_seeds_in_the_grid_are_repeats():
    assert points(load_grid(written("repeats: 2\ngrid: {seed: [0, 1, 5]}"))) == [
        (seed,) for seed in (0, 1, 2, 5, 6)
    ]


def test_python_sequences_are_lists():
    axes = {"C": np.logspace(0, 1, 2), "hidden": range(5, 7), "method": ("elm",)}
    assert len(load_grid({"grid": axes}).cells) == 4


def test_the_faces_presets_hold_the_papers_800_fits():
    for preset in ("faces", "faces-tuned"):
        assert len(set(points(load_grid(preset)))) == 4 * 4 * 5 * 10


def test_set_pins_an_axis_and_keeps_each_data_set_with_its_sizes():
    def sizes(**pins):
        return {cell.point[:2] for cell in load_grid("faces", pins).cells}

    assert sizes(dataset="ORL") == {("orl", n) for n in "4567"}
    assert sizes(per_class="30") == {("yaleb", "30")}
    assert sizes(per_class="3") == {(name, "3") for name in ("yale", "orl", "umist", "yaleb")}
    assert sizes(dataset="yaleb", per_class="5") == {("yaleb", "5")}


def test_paths_in_a_grid_are_relative_to_its_file(tmp_path):
    Path("study").mkdir()
    Path("study/grid.yaml").write_text("grid: {dataset: [a.csv]}")
    (cell,) = load_grid("study/grid.yaml").cells
    assert Path(cell.config.dataset) == tmp_path.resolve() / "study" / "a.csv"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "neither `grid` nor `repeats`"),
        ("grid:", "`grid` is empty"),
        ("grid: {}", "`grid` is empty"),
        ("repeats: 2\ngrid: []", "`grid` is empty"),
        ("grid: {hidden: []}", "list for `hidden` is empty"),
        ("grid:\n  hidden:", "list for `hidden` is empty"),
        ("grid: hidden", "must map keys to lists"),
        ("grid: [hidden, C]", "must map keys to lists"),
        ("grid: {hiden: [1]}", "Did you mean `hidden`"),
        ("grid: {repeats: [1, 2]}", "cannot stand inside"),
        ("grid: {hidden: [10, 0]}", "`hidden` is '0'"),
        ("grid: {method: [elm], eta: [2]}", "`eta` is '2'"),
        ("cross_validation: 1", "`cross_validation` is '1'"),
        ("cross_validation: 5\nper_class: 3", "both choose the test rows"),
        ("grid: {cross_validation: [2, 3]}", "cannot stand inside"),
        ("repeats: 2\nlabels: [a]", "`labels` is"),
        ("repeats: 0", "`repeats` is '0'"),
        ("repeats: 1.5", "`repeats` is '1.5'"),
        ("repeats: 999999999", "up to 100,000"),
        ("repeats: 2\nkeep_statistics: true", "cannot learn online"),
        ("solver: dual\ngrid: {method: [elm, gelm]}", "In the cell method=gelm: The dual"),
    ],
)
def test_a_bad_grid_is_refused_with_its_cause(text, cause):
    with pytest.raises(UsageError, match=cause):
        load_grid(written(text))
