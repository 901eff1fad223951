"""The main flows in Debian's Firefox, which Playwright cannot drive."""

import os
import shutil

import pytest
from browser import link
from harness import CACHE, eventually
from mcp_peers import Stdio
from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.remote.webelement import WebElement
from selenium.webdriver.support.wait import WebDriverWait
from story import files_of, run, two_turns


def takes_clicks(element):
    return element.is_enabled() and element.value_of_css_property("pointer-events") != "none"


class Firefox:
    def __init__(self, driver):
        self.driver = driver
        self.wait = WebDriverWait(driver, 60, 0.05, [StaleElementReferenceException]).until

    def find(self, selector, text="", is_ready=WebElement.is_enabled):
        """The first element that the selector finds with this text, once it is ready."""

        def found(driver):
            elements = driver.find_elements(By.CSS_SELECTOR, selector)
            return next((each for each in elements if text in each.text and is_ready(each)), False)

        return self.wait(found, f"no {selector} has {text!r}")

    def click(self, text, selector="a, button"):
        self.find(selector, text, takes_clicks).click()

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()


@pytest.fixture
def firefox(tmp_path, monkeypatch):
    """It saves downloads in `tmp_path`, and has that for its home."""
    monkeypatch.setenv("no_proxy", "*")
    options = webdriver.FirefoxOptions()
    options.binary_location = os.environ.get("FIREFOX") or shutil.which("firefox-esr") or ""
    assert options.binary_location, (
        "firefox-esr is not on the PATH; run deploy/dev/setup.sh test, or set FIREFOX"
    )
    for argument in ("-headless", "--width=1400", "--height=1200"):
        options.add_argument(argument)
    options.set_preference("network.proxy.type", 0)
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(tmp_path))

    service = webdriver.FirefoxService(
        str(CACHE / "gecko/bin/geckodriver"), env={"HOME": str(tmp_path), "PATH": os.defpath}
    )
    with webdriver.Firefox(options, service) as driver:
        yield Firefox(driver)


def test_a_run_is_watched_searched_undone_and_redone(machine, firefox):
    agent = two_turns(machine)
    firefox.driver.get(link(machine))
    firefox.find(".rows td", "rm -v old.txt")
    firefox.find(".bars a")
    firefox.press("/", "tidy", Keys.ENTER)
    firefox.click("In its run")
    firefox.find("ins mark", "Monday")
    run(agent, "echo fresh | tee new.txt")
    firefox.find(".output", "fresh")
    done = files_of(machine)

    firefox.click("Undo run")
    firefox.click("Apply the undo")
    firefox.find("dialog output", "3 steps undone.")
    assert sorted(files_of(machine)) == ["old.txt", "plan.txt"]
    firefox.press(Keys.ESCAPE)
    firefox.click("Redo run")
    firefox.click("Apply the redo")
    firefox.find("dialog output", "3 steps redone.")
    assert files_of(machine) == done


def test_the_inbox_is_answered_and_a_memory_corrected(machine, firefox):
    session = machine.session("codex")
    for branch in ("main", "next"):
        assert session.denial(session.shell(f"git push --force origin {branch}"))
    Stdio(machine).call("commit_memory", canonical_text="Use tabs\U000e0041", confidence=0.1)
    firefox.driver.get(link(machine))
    firefox.click("Inbox")
    firefox.wait(lambda driver: driver.title == "(3) Inbox · deedlog")
    firefox.find("article .command", "git push --force origin main")
    ActionChains(firefox.driver).double_click(firefox.find("button", "Approve", takes_clicks)).perform()
    firefox.find("button", "Withdraw approval")
    assert [held["state"] for held in machine.json("approvals", "list", "--all")["approvals"]] == [
        "approved",
        "pending",
    ]

    firefox.find("article", r"Use tabs\u{e0041}")
    firefox.click("Accept")
    firefox.find("output", "Saved.")
    firefox.click("Memory", "nav a")
    firefox.click("Use tabs", ".memory")
    firefox.click("Correct", "dialog button")
    firefox.find("textarea").clear()
    firefox.find("textarea").send_keys("Use spaces")
    firefox.click("Save correction")
    firefox.find(".statement", "Use spaces")


def test_the_record_is_verified_and_downloaded(machine, firefox, tmp_path):
    two_turns(machine)
    firefox.driver.get(link(machine))
    firefox.click("Integrity")
    firefox.click("Verify", "form button")
    firefox.find(".notice", "The record is whole.")
    firefox.click("Bundle", "button")
    bundle = tmp_path / f"bundle-{machine.json('status')['size']}.jsonl"
    eventually(lambda: bundle.exists() and bundle.stat().st_size and not list(tmp_path.glob("*.part")))
    assert machine.json("verify", "--bundle", bundle)["ok"]
