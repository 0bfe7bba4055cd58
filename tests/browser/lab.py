"""JupyterLab in Chromium, for the browser tests, a benchmark and the README's screenshot."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import nbformat
from playwright.sync_api import Browser, Locator, Page, expect, sync_playwright

CHROMIUM = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
ROOT = Path(__file__).resolve().parents[2]
TIMEOUT_MS = 90_000
MAX_RELOAD_COUNT = 5
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false"},
    "notebook-extension/tracker": {"windowingMode": "none"},
    "docmanager-extension/plugin": {"autosave": False},
}
KERNEL = "jupyterapp.shell.currentWidget?.sessionContext?.session?.kernel"
# Returns the pairs of texts that overlap, and the texts that overflow their panel.
FIND_OVERLAPS = """root => {
    const faults = [];
    for (const panel of root.querySelectorAll(".gp-panel, .gp-header")) {
        const frame = panel.getBoundingClientRect();
        const parts = "text, .gp-key, .gp-statistic, .gp-heading, .gp-toggle, select, .gp-estimate";
        const boxes = [...panel.querySelectorAll(parts)]
            .map(node => [node.textContent, node.getBoundingClientRect()])
            .filter(([, box]) => box.width > 0);
        boxes.forEach(([text, a], i) => {
            if (a.left < frame.left || a.right > frame.right || a.bottom > frame.bottom)
                faults.push(text);
            for (const [other, b] of boxes.slice(i + 1))
                if (Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
                    && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 1)
                    faults.push(`${text} / ${other}`);
        });
    }
    return faults;
}"""


@contextmanager
def open_chromium() -> Iterator[Browser]:
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        yield browser
        browser.close()


def collect_errors(page: Page) -> list[str]:
    """Return a list that accumulates the exceptions and console errors of `page`."""
    errors: list[str] = []
    page.on("pageerror", lambda error: errors.append(error.stack or error.message))
    page.on("console", lambda line: errors.append(line.text) if line.type == "error" else None)
    return errors


@dataclass(frozen=True)
class Server:
    directory: Path
    url: str
    token: str
    environment: dict[str, str]


@contextmanager
def start_jupyterlab(directory: Path, application: str = "jupyterlab") -> Iterator[Server]:
    """Start a server on the loopback address, with all its state in `directory`."""
    for name, values in SETTINGS.items():
        path = directory / "settings" / "@jupyterlab" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    # The debugger logs errors of its own when a kernel restarts.
    page_config = directory / "config" / "labconfig" / "page_config.json"
    page_config.parent.mkdir(parents=True)
    disabled = {"@jupyterlab/debugger-extension": True}
    page_config.write_text(json.dumps({"disabledExtensions": disabled}))
    subdirectories = {
        "JUPYTER_CONFIG_DIR": "config",
        "JUPYTER_DATA_DIR": "data",
        "JUPYTER_RUNTIME_DIR": "runtime",
        "JUPYTERLAB_SETTINGS_DIR": "settings",
        "JUPYTERLAB_WORKSPACES_DIR": "workspaces",
        "IPYTHONDIR": "ipython",
    }
    token = secrets.token_hex(16)
    environment = os.environ | {key: str(directory / name) for key, name in subdirectories.items()}
    environment |= {"JUPYTER_TOKEN": token, "PYTHONPATH": str(ROOT)}
    options = [
        *("--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"),
        "--LabApp.expose_app_in_browser=True",
        "--JupyterNotebookApp.expose_app_in_browser=True",
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    log = directory / "server.log"
    with log.open("w") as output:
        command = [sys.executable, "-m", application, *options]
        process = subprocess.Popen(
            command, cwd=directory, env=environment, stdout=output, stderr=subprocess.STDOUT
        )
    try:
        deadline = time.monotonic() + TIMEOUT_MS / 1000
        # The server writes this page after it has closed its JSON file.
        while not any((directory / "runtime").glob("jpserver-*-open.html")):
            assert process.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        info = json.loads(next((directory / "runtime").glob("jpserver-*.json")).read_text())
        yield Server(directory, info["url"], token, environment)
    finally:
        process.terminate()
        process.wait()


class Notebook:
    """A notebook open in a separate browser page."""

    def __init__(
        self, browser: Browser, server: Server, name: str | None = None, scale: int = 1
    ) -> None:
        self.server = server
        self.path = server.directory / (name or f"{uuid.uuid4().hex}.ipynb")
        if not self.path.exists():
            kernel = {"name": "python3", "display_name": "Python 3"}
            nbformat.write(nbformat.v4.new_notebook(metadata={"kernelspec": kernel}), self.path)
        self.page = browser.new_page(
            viewport={"width": 1400, "height": 1100}, device_scale_factor=scale
        )
        self.page.set_default_timeout(TIMEOUT_MS)
        self.errors = collect_errors(self.page)
        workspace = f"lab/workspaces/{uuid.uuid4().hex}"
        self.page.goto(f"{server.url}{workspace}/tree/{self.path.name}?token={server.token}")
        self.wait_until_idle()
        self.page.evaluate("jupyterapp.shell.collapseLeft()")

    def wait_until_idle(self) -> None:
        self.page.wait_for_function(
            f"window.jupyterapp && {KERNEL}?.connectionStatus === 'connected'"
            f" && {KERNEL}.status === 'idle'"
        )

    def run_command(self, name: str, **arguments: str) -> None:
        script = "async ([name, args]) => { await jupyterapp.commands.execute(name, args) }"
        self.page.evaluate(script, [name, arguments])

    def start_cell(self, source: str) -> Locator:
        """Add a cell and start it, without waiting. Returns the cell."""
        count = self.page.evaluate(
            """source => {
                const notebook = jupyterapp.shell.currentWidget.content;
                notebook.model.sharedModel.addCell(
                    {cell_type: "code", source, metadata: {trusted: true}});
                notebook.activeCellIndex = notebook.widgets.length - 1;
                window.running = jupyterapp.commands.execute("notebook:run-cell");
                return notebook.widgets.length;
            }""",
            source,
        )
        return self.page.locator(".jp-Notebook .jp-Cell").nth(count - 1)

    def wait_for_cell(self) -> None:
        """Wait for the cell that was started last."""
        self.page.evaluate("async () => { await window.running }")

    def run_cell(self, source: str) -> Locator:
        """Add and run a cell, assert that it prints no traceback, and return it."""
        cell = self.start_cell(source)
        self.wait_for_cell()
        errors = cell.locator("[data-mime-type='application/vnd.jupyter.stderr']")
        assert not any("Traceback" in text for text in errors.all_inner_texts()), cell.inner_text()
        return cell

    def evaluate_expression(self, expression: str) -> object:
        """Return the value of the Python `expression`, transferred as JSON."""
        reply = self.page.evaluate(
            f"""async value => (await {KERNEL}.requestExecute(
                {{code: "", silent: true, user_expressions: {{value}}}}).done).content""",
            f"__import__('json').dumps({expression}).encode().hex()",
        )["user_expressions"]["value"]
        assert reply["status"] == "ok", reply
        return json.loads(bytes.fromhex(reply["data"]["text/plain"].strip("'")))

    def interrupt_kernel(self) -> None:
        self.page.evaluate(f"{KERNEL}.interrupt()")
        self.wait_until_idle()

    def clear_cells(self) -> None:
        """Delete every cell, but keep the kernel."""
        self.page.evaluate(
            """() => {
                const cells = jupyterapp.shell.currentWidget.content.model.sharedModel;
                cells.deleteCellRange(0, cells.cells.length);
            }"""
        )

    def reload_page(self) -> None:
        """Reload the page, and wait until it shows a dashboard.

        JupyterLab polls for a widget's model for 2 seconds, and loses any widget whose state
        arrives after the last poll. A reload that fails with that error is repeated.
        """
        lost_widget = self.page.get_by_text("Error displaying widget: model not found")
        for _ in range(MAX_RELOAD_COUNT):
            self.errors[:] = [text for text in self.errors if "widget model not found" not in text]
            self.page.reload()
            self.page.locator(".gpwidget").or_(lost_widget).first.wait_for()
            if not lost_widget.count():
                return
        raise AssertionError(f"The widget's model was not found in {MAX_RELOAD_COUNT} reloads.")

    def set_theme(self, name: str) -> None:
        self.run_command("apputils:change-theme", theme=f"JupyterLab {name}")
        self.page.wait_for_selector(
            f"body[data-jp-theme-name='JupyterLab {name}']", state="attached"
        )
        self.page.wait_for_selector("#jupyterlab-splash", state="detached")

    def close(self) -> None:
        """Close the page and shut down its kernel."""
        self.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
        self.page.context.close()


def wait_for_dashboard(scope: Locator | Page, status: str) -> Locator:
    """Wait for the dashboard in `scope` to reach a status, and return it."""
    scope.locator(f".gpwidget[data-status={status}]").wait_for()
    return scope.locator(".gpwidget")
