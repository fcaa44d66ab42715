"""The player in Chromium, alone and in JupyterLab: `make test-browser`."""

import json
import os
import shutil
import subprocess
import sys
import time

import nbformat
import pytest
from playwright.sync_api import expect, sync_playwright

from fullcond import tutorials
from teach.classroom import MODELS, model

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium")
    assert program, "Install Chromium, as with `apt-get install chromium`."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a player from its file. It must raise no error, and ask for nothing else."""
    page, complaints = browser.new_page(viewport={"width": 1280, "height": 720}), []
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("request", lambda request: request.url.endswith("/steps.html") or complaints.append(request.url))

    def open_(player):
        player.save(tmp_path / "steps.html")
        page.goto((tmp_path / "steps.html").as_uri())
        expect(page.locator("#heading")).not_to_be_empty()
        return page

    yield open_
    page.close()
    assert not complaints


def position(page):
    return int(page.locator("#jump").input_value())


@pytest.mark.parametrize("name", MODELS)
def test_each_frame_says_what_the_sampler_did(opened, name):
    steps = model(name).steps(1)
    page = opened(player := steps.player(sweeps=1))
    updates = {update.node: update for update in steps.sweeps(1)}
    for node in player.recording["nodes"]:
        shown = f"{page.inner_text('#conditional')} {page.inner_text('#working')}"
        assert shown.split() == str(updates[node["name"]]).split()
        assert page.locator("#diagram .target text").text_content().startswith(node["variable"])
        assert page.locator("#formula math").count()
        page.keyboard.press("ArrowRight")


def test_the_draw_is_marked_at_its_place_on_the_axis(opened):
    steps = model("gamma").steps(1)
    page = opened(steps.player())
    ticks = page.locator("#curve > text.axis[text-anchor=middle]").all()
    (a, at_a), (b, at_b) = ((float(tick.text_content()), float(tick.get_attribute("x"))) for tick in ticks[:2])
    pixels = float(page.get_attribute("#curve circle.new", "cx"))
    assert a + (b - a) * (pixels - at_a) / (at_b - at_a) == pytest.approx(next(steps).value)


def test_the_keys_and_the_controls_move_it(opened):
    page = opened(model("pair").steps(1).player(sweeps=10))
    moves = {"ArrowRight": 1, "Shift+ArrowRight": 3, "PageDown": 4, "ArrowLeft": 3, "End": 19, "Home": 0, "PageUp": 0}
    for key, frame in moves.items():
        page.keyboard.press(key)
        assert position(page) == frame
    page.fill("#sweep", "4")
    page.keyboard.press("Enter")
    assert position(page) == 6
    assert page.locator("#path circle.density").count() == 3
    page.select_option("#speed", label="Fast")
    page.get_by_role("button", name="Forward").click()
    assert position(page) == 7
    page.keyboard.press("Space")
    expect(page.locator("#jump")).to_have_value("19")
    expect(page.locator("#play")).to_have_text("Play")


def test_rejections_are_named_and_stay_on_the_trace(opened):
    steps = model("gamma").steps(1, metropolis="x", scale=1)
    page = opened(steps.player(sweeps=12))
    rejected = 0
    for update in steps.take(12):
        rejected += not update.accepted
        assert page.inner_text("#verdict") == ("Accepted" if update.accepted else "Rejected")
        assert page.locator("#trace-x .rejected").count() == rejected
        page.keyboard.press("ArrowRight")
    assert 0 < rejected < 12


def test_text_stays_text(opened):
    player, text = model("pair").steps(1).player(sweeps=2), "</script><b>bold</b><!--"
    player.recording["traces"][0]["name"] = player.recording["nodes"][0]["name"] = text
    page = opened(player)
    assert text in page.inner_text("#heading")
    assert not page.locator("b").count()


@pytest.fixture
def lab(tmp_path):
    """The address of a JupyterLab on loopback, which keeps all its files in `tmp_path`."""
    folders = ("JUPYTER_RUNTIME_DIR", "JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR")
    options = ["--no-browser", "--allow-root", "--expose-app-in-browser", "--ip=127.0.0.1", "--port=0"]
    options += ["--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
    options += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    environment = os.environ | dict.fromkeys(folders, str(tmp_path / "jupyter"))
    with subprocess.Popen([sys.executable, "-m", "jupyterlab", *options], cwd=tmp_path, env=environment) as server:
        try:
            while not list(tmp_path.glob("jupyter/jpserver-*-open.html")):
                assert server.poll() is None
                time.sleep(0.2)
            about = json.loads(next(tmp_path.glob("jupyter/jpserver-*.json")).read_text())
            yield f"{about['url']}lab/tree/steps.ipynb?token={about['token']}"
        finally:
            server.terminate()


def test_two_share_a_notebook_and_leave_its_keys_alone(browser, lab, tmp_path):
    start = "import fullcond as fc; from fullcond import examples, tutorials\n"
    start += "model = fc.Model.from_bugs(*examples.files('marriages'))\n"
    sources = [f"{start}model.steps(1)", "model.steps(2)", "tutorials.solution(model.explain('beta'))"]
    book = nbformat.reads(tutorials.notebook(1), 4)  # for its kernel
    book.cells = [nbformat.v4.new_code_cell(source) for source in sources]
    nbformat.write(book, tmp_path / "steps.ipynb")
    page = browser.new_page(viewport={"width": 1400, "height": 1900})
    page.goto(lab)
    expect(page.get_by_text("| Idle")).to_be_visible()
    page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
    first, second = (page.frame_locator(".jp-OutputArea iframe >> nth=" + k) for k in "01")
    expect(second.locator("#heading")).not_to_be_empty()

    working = page.locator(".jp-OutputArea details p").first
    expect(working).to_be_attached()
    expect(working).to_be_hidden()
    page.click(".jp-OutputArea summary")
    expect(page.locator(".jp-OutputArea details mjx-container").first).to_be_visible()

    first.locator("#heading").click()
    for key in ["ArrowRight", "ArrowRight", "b", "d", "d"]:  # to JupyterLab, the letters add and delete cells
        page.keyboard.press(key)
    assert (position(first), position(second), page.locator(".jp-Notebook .jp-Cell").count()) == (2, 0, 3)
    page.keyboard.press("Escape")
    page.keyboard.press("ArrowRight")
    page.keyboard.press("b")
    expect(page.locator(".jp-Notebook .jp-Cell")).to_have_count(4)
    assert position(first) == 2

    expect(first.locator("html")).not_to_have_class("dark")
    page.evaluate("jupyterapp.commands.execute('apputils:change-theme', {theme: 'JupyterLab Dark'})")
    expect(first.locator("html")).to_have_class("dark")
    expect(page.locator("#jupyterlab-splash")).to_have_count(0)
    page.screenshot(path=tmp_path / "lab.png")
