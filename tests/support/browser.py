"""The system's Chromium, driven by Playwright."""

from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from deploy.servers import require
from tests.support.deployment import PATIENCE_SECONDS

expect.set_options(timeout=PATIENCE_SECONDS * 1_000)

# Chromium otherwise calls its makers' servers as it starts.
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def chromium():
    """Playwright runs an event loop in this thread meanwhile, so keep it to one test module."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=require("chromium"), args=OFFLINE)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def watched_tab(browser, **context):
    """A tab that must end with no script error, no dialog and no breach of its page's policy."""
    tab, troubles = browser.new_page(**{"timezone_id": "UTC", **context}), []

    def note_breach(message):
        if "Content Security Policy" in message.text:
            troubles.append(message.text)

    tab.set_default_timeout(PATIENCE_SECONDS * 1_000)
    tab.on("console", note_breach)
    tab.on("pageerror", lambda error: troubles.append(error.message))
    tab.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
    try:
        yield tab
    finally:
        tab.close()
    assert troubles == []
