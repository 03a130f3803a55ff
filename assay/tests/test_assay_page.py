"""The explorer in headless Chromium."""

import json
import os
import shutil

import pytest

webdriver = pytest.importorskip("selenium.webdriver")
Keys = webdriver.Keys
WebDriverWait = pytest.importorskip("selenium.webdriver.support.wait").WebDriverWait
NAMES = "#cases tbody a"


class Browser:
    def __init__(self, driver):
        self.driver = driver

    def open(self, url):
        self.driver.get("about:blank")
        self.driver.get(url)
        self.wait(lambda: self.texts("main .card"))

    def wait(self, condition):
        return WebDriverWait(self.driver, 30, poll_frequency=0.02).until(lambda _: condition())

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(node => node.textContent)"
        return self.driver.execute_script(script, selector)

    def expect(self, selector, texts):
        try:
            self.wait(lambda: self.texts(selector) == texts)
        finally:
            assert self.texts(selector) == texts

    def click(self, selector):
        self.driver.find_element("css selector", selector).click()

    def press(self, *keys):
        self.driver.switch_to.active_element.send_keys(*keys)


@pytest.fixture(scope="module")
def chromium():
    program, driver_program = shutil.which("chromium"), shutil.which("chromedriver")
    if not program or not driver_program:
        pytest.skip("chromium and chromedriver are not installed")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    # Chromium's sandbox cannot start as root, which CI is.
    for flag in ("--headless", "--no-sandbox", "--disable-dev-shm-usage", "--window-size=1400,1000"):
        options.add_argument(flag)
    settings = os.environ | {"LD_PRELOAD": ""}  # it has its own allocator, and cannot take a sanitizer's
    with webdriver.Chrome(options, webdriver.ChromeService(driver_program, env=settings)) as driver:
        yield driver


@pytest.fixture
def browser(chromium):
    yield Browser(chromium)
    assert [entry for entry in chromium.get_log("browser") if entry["level"] == "SEVERE"] == []


def page_of(assay, *targets):
    report = {"version": 1, "targets": [{"name": name, "cases": cases} for name, cases in targets]}
    assert assay.call("import", assay.write("r.json", json.dumps(report)), "--html", "page.html").returncode == 0
    return (assay.folder / "page.html").as_uri()


def cases(**statuses):
    return [{"name": name, "status": status, "seconds": 1} for name, status in statuses.items()]


def test_filters_sorting_and_paging_have_addresses(browser, kernel_run):
    browser.open(kernel_run.page.as_uri())
    browser.expect("#range", ["1 - 25 of 29"])
    browser.click("#next")
    browser.expect("#range", ["26 - 29 of 29"])
    browser.click("a.count.crashed")
    browser.expect(NAMES, ["Conv.Backward", "Reorder.AbortsAfterwards"])
    browser.open(browser.driver.current_url)
    browser.expect("#range", ["1 - 2 of 2"])
    browser.click("#clear")
    browser.expect("#range", ["1 - 25 of 29"])
    browser.click("#sort-seconds")
    browser.wait(lambda: browser.texts(NAMES)[0] == "Pool.Deadlocks")
    browser.click("#size option[value='10']")
    browser.expect("#range", ["1 - 10 of 29"])
    browser.click(".pair a.name")
    browser.expect("#range", ["1 - 4 of 4"])
    browser.driver.back()
    browser.expect("#range", ["1 - 10 of 29"])


def test_a_case_opens_by_keyboard(browser, kernel_run):
    browser.open(kernel_run.page.as_uri())
    browser.press("/")
    browser.press("backward_weights")
    browser.expect(NAMES, ["Conv.Backward"])
    browser.press(Keys.TAB)
    browser.press("j")
    browser.press(Keys.ENTER)
    browser.expect("dialog[open] dd strong", ["conv_backward_weights"])
    assert browser.texts("dialog tbody td:first-child") == ["conv_forward", "conv_backward_data"]
    assert [summary.split()[0] for summary in browser.texts("dialog summary")] == ["Attempt", "Traced"]
    opened = browser.driver.current_url
    browser.press(Keys.ESCAPE)
    browser.wait(lambda: "case=" not in browser.driver.current_url)
    assert browser.driver.switch_to.active_element.text == "Conv.Backward"
    browser.open(opened)
    browser.expect("dialog[open] #detail-name", ["Conv.Backward"])


def test_matrix_and_timeline(browser, kernel_run):
    browser.open(kernel_run.page.as_uri() + "#view=matrix")
    browser.expect(".matrix tbody th", ["f32", "f64", "bf16", "c64"])
    assert browser.texts(".matrix tbody tr:nth-child(3) td") == ["✓✓", "✕✕", "✕✕"]
    browser.click("#columns option[value='parameter 3']")
    browser.expect(".matrix thead th.name", ["16", "256"])
    browser.click("#tab-timeline")
    browser.expect(".lanes > .quiet", ["worker 1", "worker 2"])
    assert len(browser.texts(".lane a")) == sum(len(case.get("attempts", [case])) for case in kernel_run.all_cases)


def test_matrix_of_named_combinations(browser, assay):
    names = {
        f"T.testSave_test_strategy_{s}_mode_{m}": "passed" for s in ("One", "Two", "Three") for m in ("eager", "graph")
    }
    browser.open(page_of(assay, ("t", cases(**names))) + "#view=matrix")
    browser.expect(".matrix thead th", ["strategy \\ mode", "eager", "graph"])


def test_a_targets_counts_filter(browser, assay):
    browser.open(page_of(assay, ("one", cases(a="passed", b="failed")), ("two", cases(c="passed"))))
    browser.click(".pair tbody tr:first-child a.count.passed")
    browser.expect(NAMES, ["a"])
    browser.expect("h1", ["one"])


def test_light_and_dark(browser, kernel_run):
    browser.open(kernel_run.page.as_uri())
    colours = set()
    for _ in range(2):
        browser.click("#theme")
        colours.add(browser.driver.execute_script("return getComputedStyle(document.body).backgroundColor"))
    assert len(colours) == 2


def test_names_and_output_stay_text(browser, assay):
    nasty = "</script><!--<script><img src=x onerror=alert(1)>&amp; #&case=\"'"
    case = {"name": nasty, "status": "failed", "output": nasty, "message": nasty, "kernel": nasty}
    browser.open(page_of(assay, (nasty, [case])))
    browser.expect(NAMES, [nasty])
    browser.click(NAMES)
    browser.expect("dialog[open] pre", [nasty])
    assert browser.texts("img") == []


@pytest.mark.parametrize("served", [False, True], ids=["written", "served"])
def test_comparison_and_history(browser, assay, served):
    page_of(assay, ("t", cases(breaks="passed", heals="failed", goes="passed", slows="passed")))
    slow = {"name": "slows", "status": "passed", "seconds": 5}
    page = page_of(assay, ("t", [*cases(breaks="crashed", heals="passed", comes="flaky"), slow]))
    browser.open((assay.serve() if served else page) + "#view=compare")
    # A written page names no case but its own.
    browser.expect(
        "main h2", ["Newly failing (1)", "Fixed (1)", "Slower (1)", "New (1)"] + ["Not in this run (1)"] * served
    )
    assert browser.texts("main .name") == ["breaks", "heals", "slows", "comes"] + ["goes"] * served
    browser.click("#tab-history")
    browser.expect("main h2", ["Failing (1)", "Flaky (1)", "Slower (1)", "Runs (2)"])
    if served:
        browser.click("a[href='#run=1']")
        browser.expect(NAMES, ["heals", "breaks", "goes", "slows"])


def test_a_python_failure_shows_what_was_found(browser, assay):
    case = {
        "name": "t.py::test_b",
        "status": "crashed",
        "location": "t.py:9",
        "python_stack": "File t.py, line 9",
        "poisoned_by": ["t.py::test_a"],
        "properties": [{"name": "loss", "value": "0.5"}],
        "attachments": [{"name": "log.txt", "bytes": 5, "text": "words"}, {"name": "core", "bytes": 10**9}],
    }
    browser.open(page_of(assay, ("t.py", [case])))
    browser.click(NAMES)
    browser.expect("dialog[open] pre", ["File t.py, line 9", "words"])
    assert {"t.py:9", "t.py::test_a", "0.5"} <= set(browser.texts("dialog dd"))
    assert browser.texts("dialog a[download]") == ["log.txt"]


def test_a_large_run_draws_only_one_page(browser, assay):
    browser.open(
        page_of(assay, ("t", [{"name": f"S.c/{i}", "status": "passed"} for i in range(100_000)])) + "#page=4000"
    )
    browser.expect("#range", ["99976 - 100000 of 100000"])
    assert len(browser.texts("main *")) < 1000
