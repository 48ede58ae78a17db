"""The page in headless Chromium."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright
from sign_folders import HOSTILE, colour, score_answers, write_folders
from tables import sets

NAMES = ("chromium", "chromium-browser", "google-chrome")
CHROMIUM = next(filter(None, map(shutil.which, NAMES)), None)
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--disable-quic",
    "--disable-gpu",
]
WRONG = {"go/1.png": "stop", "go/7.png": "stop", "stop/4.png": "yield"}
WRONG |= {f"yield/{number}.png": "go" for number in range(10)}
FIRST_PIXEL = """async (image) => {
  await image.decode();
  const canvas = new OffscreenCanvas(1, 1).getContext("2d");
  canvas.drawImage(image, 0, 0);
  return [...canvas.getImageData(0, 0, 1, 1).data].slice(0, 3);
}"""

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="no Chromium on PATH")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)


@pytest.fixture
def visit(browser, cli):
    """Open a report. Every test also checks that its page is silent and asks for nothing."""
    page, noise, opened = browser.new_page(), [], []
    page.set_default_timeout(20_000)
    page.on("console", lambda message: noise.append(message.text))
    page.on("pageerror", noise.append)
    page.on("dialog", lambda dialog: (noise.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url in opened or noise.append(request.url))

    def open_report(*folders, width=1280):
        opened.append(cli("report", *folders).path.resolve().as_uri())
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(opened[-1])
        return page

    yield open_report
    page.close()
    assert noise == []


@pytest.fixture
def signs(cli):
    root = write_folders(Path("signs"), ["go", "stop", "yield"], 12)
    return score_answers(cli, root, "model", WRONG)


def cell(page, row, column):
    return page.locator(".matrix tbody tr").nth(row).locator("td").nth(column)


def overflow(page):
    return page.evaluate("document.documentElement.scrollWidth - innerWidth")


def test_a_click_on_a_cell_shows_its_misread_images(visit, signs):
    page = visit(signs)
    counts = page.locator(".matrix tbody td").all_inner_texts()
    assert counts == ["10", "2", "", "", "11", "1", "10", "", "2"]
    for place in ((0, 0), (0, 2)):
        cell(page, *place).click()
        expect(page.locator("dialog")).to_be_hidden()
    cell(page, 0, 1).click()
    expect(page.get_by_role("dialog", name="go read as stop")).to_be_visible()
    assert page.locator("dialog li").all_inner_texts() == ["go/1.png", "go/7.png"]
    for image, number in zip(page.locator("dialog img").all(), (1, 7), strict=True):
        assert image.evaluate(FIRST_PIXEL) == pytest.approx(colour(0, number), abs=5)
    page.mouse.click(2, 2)
    expect(page.locator("dialog")).to_be_hidden()
    page.locator(".confusions button").first.click()
    expect(page.get_by_role("dialog", name="yield read as go").locator("img")).to_have_count(10)


def test_the_keyboard_reaches_the_matrix_the_images_and_the_sorting(visit, signs):
    page = visit(signs)

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    press(*["Tab"] * (page.locator("nav a").count() + 1))
    expect(cell(page, 0, 1)).to_be_focused()
    press("ArrowUp", "Home", "ArrowLeft", "ArrowDown", "End", "ArrowRight", "Enter")
    expect(page.get_by_role("dialog", name="stop read as yield")).to_contain_text("stop/4.png")
    press("Escape")
    expect(cell(page, 1, 2)).to_be_focused()
    press("Tab")
    expect(page.locator(".confusions button").first).to_be_focused()
    press("Tab", "Tab", "Tab", "Tab", "Tab", "Tab", "Enter")
    expect(page.locator("[aria-sort=ascending]")).to_have_text("Accuracy")


def test_columns_sort_by_value_in_both_directions(visit, signs):
    page = visit(signs)
    for title, expected in (
        ("Errors", ["stop", "go", "yield"]),
        ("Errors", ["yield", "go", "stop"]),
        ("Class", ["go", "stop", "yield"]),
        ("Accuracy", ["yield", "go", "stop"]),
    ):
        page.locator(".classes").get_by_role("button", name=title).click()
        assert page.locator(".classes tbody th").all_inner_texts() == expected
        assert page.locator("[aria-sort]").all_inner_texts() == [title]


@pytest.mark.skipif(os.name == "nt", reason="Windows allows no such file names")
def test_hostile_names_stay_text(visit, cli):
    root = write_folders(Path("<b>signs"), HOSTILE, 3)
    wrong = {f"{name}/0.png": HOSTILE[label - 1] for label, name in enumerate(HOSTILE)}
    folders = [score_answers(cli, root, *pair) for pair in (("<u>one", wrong), ("two", {}))]
    page = visit(*folders, width=375)
    assert set(page.locator("#run-1 .classes tbody th").all_inner_texts()) == set(HOSTILE)
    assert page.locator("#run-1 h2").inner_text() == "<u>one"
    assert page.locator("main img, u").count() == 0 and overflow(page) == 0
    seen = {}
    for button in page.locator(".confusions button").all():
        button.click()
        seen[page.locator("dialog li").inner_text()] = page.locator("dialog h2").inner_text()
        assert page.locator("dialog img").count() == 1
        page.keyboard.press("Escape")
    assert seen == {file: f"{file[:-6]} read as {said}" for file, said in wrong.items()}


def test_runs_and_a_sweep_fit_a_phone(visit, cli, tiny_data):
    runs = [cli("train", *sets(hidden=hidden, C=1)).path for hidden in (5, 10)]
    grid = sets(grid="{hidden: [9, 30], activation: [relu, tanh]}", repeats=2)
    cli("sweep", "--config", "demo", *grid, "--out", "sweep")
    page = visit(*runs, "sweep", width=375)
    assert overflow(page) == 0
    expect(page.locator("#comparison-1")).to_contain_text("Accuracy against hidden")
    widths = page.locator("main img").evaluate_all("all => all.map(i => i.naturalWidth)")
    assert len(widths) == 3 and all(widths)

    table = page.locator(".summary table").first
    for _ in range(2):
        table.get_by_role("button", name="hidden=30").click()
    means = [float(text.split()[0]) for text in table.locator("td:last-child").all_inner_texts()]
    assert len(means) == 2 and means[0] > means[1]
    page.locator("#run-2 .matrix .wrong").last.click()
    expect(page.locator("dialog img").first).to_be_visible()
    assert overflow(page) == 0


def uncovered(element):
    return element.evaluate("""(element) => {
      const { left, right, top, bottom } = element.getBoundingClientRect();
      return [[left + 4, top + 4], [right - 4, bottom - 4]]
        .every((point) => element.contains(document.elementFromPoint(...point)));
    }""")


def test_labels_and_the_focused_cell_stay_in_sight(visit, cli):
    names = [f"a rather long name {number:02}" for number in range(43)]
    root = write_folders(Path("signs"), names, 1)
    page = visit(score_answers(cli, root, "model", {f"{names[0]}/0.png": names[1]}), width=700)
    cell(page, 0, 0).click()
    for key in ["End", *["ArrowDown"] * 42]:
        page.keyboard.press(key)
    assert uncovered(page.locator(".matrix thead th").last)
    for key in ["ArrowLeft", "ArrowUp"] * 42:
        page.keyboard.press(key)
        assert uncovered(page.locator(":focus"))


def test_the_dialog_starts_afresh_and_stays_open_and_closable(visit, cli):
    root = write_folders(Path("signs"), ["go", "stop"], 40)
    wrong = {f"go/{number}.png": "stop" for number in range(40)} | {"stop/0.png": "go"}
    page = visit(score_answers(cli, root, "model", wrong), width=375)
    cell(page, 1, 0).evaluate("cell => cell.scrollIntoView({block: 'end'})")
    cell(page, 1, 0).dblclick()
    expect(page.locator("dialog")).to_be_visible()
    page.locator("#brighten").check()
    page.keyboard.press("Escape")
    cell(page, 0, 1).click()
    expect(page.locator("#brighten")).not_to_be_checked()
    page.locator("dialog li").last.scroll_into_view_if_needed()
    assert uncovered(page.get_by_role("button", name="Close"))
