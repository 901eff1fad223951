"""The dashboard in Chromium."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 60_000
expect.set_options(timeout=PATIENCE_MS)


@contextmanager
def launched():
    path = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert path, "chromium is not on the PATH; run deploy/dev/setup.sh test, or set CHROMIUM"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--no-proxy-server"])


# Playwright holds the thread's event loop, so it must be gone before a module with async tests runs.
@pytest.fixture(scope="module")
def chromium():
    with launched() as browser:
        yield browser


@pytest.fixture
def new_page(chromium):
    """Opens fresh browsers. An uncaught error or a breach of the security policy fails the test."""
    contexts = []
    faults = []

    def open_page(**options):
        context = chromium.new_context(**{"locale": "en-US", "reduced_motion": "reduce"} | options)
        contexts.append(context)
        context.set_default_timeout(PATIENCE_MS)
        context.expose_function("noteFault", lambda fault: faults.append(fault))
        context.add_init_script(
            "addEventListener('securitypolicyviolation', e => noteFault(e.violatedDirective))"
        )
        context.on("weberror", lambda error: faults.append(error.error))
        return context.new_page()

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def page(new_page):
    return new_page()


def link(deedlog, *flags, **options):
    return deedlog.json("dashboard", "--port", 0, *flags, **options)["url"]


def sign_in(page, deedlog, view="Activity"):
    page.goto(link(deedlog))
    go_to(page, view)


def sign_in_with_key(page, url, key):
    page.goto(url)
    page.get_by_label("Or use a key").fill(key)
    button(page, "Sign in").click()


def go_to(page, view):
    page.get_by_role("navigation", name="Views").get_by_role("link", name=view).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(view)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def rows(page):
    return page.get_by_role("table", name="Calls").locator("tbody tr")


def visit(page, place):
    """Goes to a place such as `runs?id=r`, in the page that is open."""
    page.goto(f"{page.url.split('#')[0]}#/{place}")


def anchor(within, name):
    return within.get_by_role("link", name=name, exact=True)


def type_into(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.keyboard.press("Enter")


def downloaded(page, name, within=None):
    with page.expect_download() as download:
        button(within or page, name).click()
    return download.value.path()


def middle_of(element):
    """Once it takes clicks."""
    element.hover()
    box = element.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
