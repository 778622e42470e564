"""The page as Chromium lays it out."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from selenium import webdriver

from gramdsl.api import Section
from reports import LABELS, create_figure_sections, create_report, generate_state_diagram

BROWSER = shutil.which("chromium")
DRIVER = shutil.which("chromedriver")
pytestmark = pytest.mark.skipif(not (BROWSER and DRIVER), reason="there is no Chromium")

DISABLED_FEATURES = "gpu", "quic", "background-networking", "component-update", "sync", "dev-shm-usage"

# It returns a message for each label of a figure that is too small, is clipped, or overlaps another.
FIND_LAYOUT_ERRORS_SCRIPT = """
return [...document.querySelectorAll("figure")].flatMap(figure => {
  const svg = figure.querySelector("svg"), frame = svg.getBoundingClientRect();
  const scale = frame.width / svg.viewBox.baseVal.width, errors = [];
  const labels = [...svg.querySelectorAll("text")].map(text => [text, text.getBoundingClientRect()]);
  labels.forEach(([label, box], index) => {
    const addError = kind => errors.push(`${figure.ariaLabel}: ${label.textContent} ${kind}`);
    if (parseFloat(getComputedStyle(label).fontSize) * scale < 8.9) addError("is too small");
    if (box.left < frame.left - 2 || box.right > frame.right + 2
        || box.top < frame.top - 2 || box.bottom > frame.bottom + 2) addError("is clipped");
    for (const [other, otherBox] of labels.slice(0, index))
      if (Math.min(box.right, otherBox.right) - Math.max(box.left, otherBox.left) > 3
          && Math.min(box.bottom, otherBox.bottom) - Math.max(box.top, otherBox.top) > 3)
        addError(`overlaps ${other.textContent}`);
  });
  return errors;
});
"""


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = BROWSER
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    flags = [
        "headless",
        "no-first-run",
        "window-size=1200,900",
        *(f"disable-{feature}" for feature in DISABLED_FEATURES),
    ]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("no-sandbox")
    for flag in flags:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(DRIVER)) as driver:
        yield driver


def assert_page_is_legible(browser):
    """Check a copy of the page in another directory, where it cannot use the report's other files."""
    browser.get(Path(shutil.copy("run/report/report.html", ".")).resolve().as_uri())
    browser.execute_script("document.querySelectorAll('details').forEach(details => details.open = true)")
    assert browser.execute_script(FIND_LAYOUT_ERRORS_SCRIPT) == []
    assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")
    assert not browser.find_elements("css selector", "script, link, img, image, [src], a:not([href^='#'])")
    assert browser.get_log("browser") == []


@pytest.mark.parametrize(("states", "symbols"), [(2, 2), (40, 2), (2, 400), (40, 400)])
def test_a_report_is_legible(gramdsl, browser, states, symbols):
    generator = np.random.default_rng(1)
    rows = [generator.permutation(symbols), *generator.integers(symbols, size=(100, 8))]
    Path("data.txt").write_text("".join(" ".join(f"call_{symbol}" for symbol in row) + "\n" for row in rows))
    Path("a.gram").write_text(f'data d = "data.txt"  model h = hmm(states: {states})  model a = automaton')
    assert gramdsl("run", "a.gram", "--steps", 100, "--seed", 1, "--out", "run", "--json").json
    assert gramdsl("report", "run").err == ""
    assert_page_is_legible(browser)
    diagram = browser.find_element(
        "xpath", "//section[h2[starts-with(., 'Model h')]]//figure[@aria-label='State diagram']"
    )
    assert {f"S{index + 1}" for index in range(states)} <= set(diagram.text.split())
    browser.find_element("link text", "The run").click()
    assert browser.execute_script("return scrollY") > 1000


def test_special_labels_and_a_large_diagram_are_legible(gramdsl, browser):
    machine = generate_state_diagram([f"Q{index}" for index in range(300)], LABELS, np.random.default_rng(0))
    create_report(
        gramdsl, *create_figure_sections(LABELS), Section("large", figure=machine), data=" ".join(LABELS)
    )
    assert_page_is_legible(browser)
    assert set(LABELS) <= {cell.text for cell in browser.find_elements("css selector", "td")}
