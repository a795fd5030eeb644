"""A real JupyterLab on loopback; or with PGM_BAYES_FRONT_END=notebook, Notebook 7.

The benchmarks use this too.
"""

import contextlib
import json
import os
import secrets
import subprocess
import sys
import time

import nbformat

from tests.explorer.browser import launched, new_page

IS_NOTEBOOK = os.environ.get("PGM_BAYES_FRONT_END") == "notebook"


@contextlib.contextmanager
def jupyter_lab(folder, browser=None):
    """Gives a `Lab`, by default in a browser of its own."""
    token, runtime = secrets.token_hex(), folder / "runtime"
    names = [
        "JUPYTER_CONFIG_DIR",
        "JUPYTER_DATA_DIR",
        "JUPYTERLAB_SETTINGS_DIR",
        "JUPYTERLAB_WORKSPACES_DIR",
        "IPYTHONDIR",
    ]
    environment = os.environ | {name: str(folder / name) for name in names}
    command = [
        *[
            sys.executable,
            "-m",
            "notebook" if IS_NOTEBOOK else "jupyterlab",
            "--no-browser",
            "--allow-root",
            "--ip=127.0.0.1",
            "--port=0",
        ],
        *[f"--IdentityProvider.token={token}", "--expose-app-in-browser"],
        *["--LabApp.news_url=None", "--LabApp.extension_manager=readonly"],
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    environment["JUPYTER_RUNTIME_DIR"] = str(runtime)
    quiet = folder / "JUPYTERLAB_SETTINGS_DIR/@jupyterlab/apputils-extension"
    quiet.mkdir(parents=True)
    (quiet / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')
    with (
        open(folder / "lab.log", "wb") as log,
        subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log) as server,
    ):
        try:
            while not (found := [p for p in runtime.glob("jpserver-*.json") if p.stat().st_size]):
                assert server.poll() is None, (folder / "lab.log").read_text()
                time.sleep(0.2)
            with contextlib.nullcontext(browser) if browser else launched() as browser:
                port = json.loads(found[0].read_text())["port"]
                view = "notebooks" if IS_NOTEBOOK else "lab/tree"
                yield Lab(browser, folder, f"http://127.0.0.1:{port}/{view}/a.ipynb?token={token}")
        finally:
            server.terminate()


class Lab:
    """One notebook, whose first cell shows an explorer."""

    def __init__(self, browser, folder, address):
        cell = nbformat.v4.new_code_cell("")
        kernel = {"kernelspec": {"name": "python3", "display_name": "Python", "language": "python"}}
        nbformat.write(nbformat.v4.new_notebook(cells=[cell], metadata=kernel), folder / "a.ipynb")
        self.browser, self.folder, self.address, self.errors = browser, folder, address, []
        self.open()

    def open(self):
        self.page = new_page(self.browser, viewport={"width": 1400, "height": 1000})
        self.page.set_default_timeout(120_000)
        self.page.on("pageerror", lambda error: self.errors.append(error))
        self.root = self.page.locator(".pgm-bayes")
        self.page.goto(self.address)
        self.page.wait_for_function("window.jupyterapp?.shell.currentWidget?.sessionContext")
        self.page.evaluate("""async () => {
            await jupyterapp.restored;
            window.notebook = jupyterapp.shell.currentWidget;
            await notebook.sessionContext.ready;
            jupyterapp.shell.collapseLeft();
        }""")

    def cells(self):
        return self.page.evaluate(
            "notebook.model.toJSON().cells.map((cell) => [cell.cell_type, cell.source])"
        )

    def start(self, code):
        """Run code in the first cell, and do not wait for it."""
        self.page.evaluate(
            """(code) => {
                notebook.content.activeCell.model.sharedModel.setSource(code);
                window.running = jupyterapp.commands.execute("notebook:run-cell");
            }""",
            f"import pgm_bayes as pb\n{code}",
        )

    def show(self, code):
        self.start(code)
        self.page.evaluate("running.then(() => null)")
        failed = self.page.locator("[data-mime-type='application/vnd.jupyter.error']")
        assert not failed.count(), failed.inner_text()
        self.root.locator(".node").first.wait_for()

    def value(self, expression):
        """An expression's value in the kernel, through JSON."""
        reply = self.page.evaluate(
            """async (value) => (await notebook.sessionContext.session.kernel.requestExecute(
                {code: "import json", user_expressions: {value}}).done).content.user_expressions.value""",
            f"json.dumps({expression}).encode().hex()",
        )
        return json.loads(bytes.fromhex(reply["data"]["text/plain"].strip("'")))

    @contextlib.contextmanager
    def answered(self):
        """Wait for Python to answer what is done in the block."""
        turn = self.root.get_attribute("data-turn")
        yield
        is_later = self.page.locator(f":not([data-turn='{turn}'], .busy, .searching)")
        self.root.and_(is_later).wait_for()

    def node(self, name):
        names = self.root.locator(".node > title").all_text_contents()
        return self.root.locator(f"[data-node='{names.index(name)}']")

    def click_state(self, name, row):
        with self.answered():
            self.node(name).locator(".hover").nth(row).click(force=True)

    def press(self, label):
        with self.answered():
            self.root.get_by_role("button", name=label, exact=True).first.click()

    def refusal_of(self, label):
        """The reason that a disabled button gives when it is pressed. Python hears nothing of it."""
        button = self.root.get_by_role("button", name=label, exact=True, disabled=True).first
        button.click(force=True)
        assert "busy" not in self.root.get_attribute("class")
        assert button.get_attribute("title") in self.text("remark")
        return button.get_attribute("title")

    def download(self, label):
        """The bytes that a button hands to the browser."""
        self.page.evaluate("""() => {
            const create = URL.createObjectURL;
            window.saved = new Promise((done) =>
                (URL.createObjectURL = (blob) => (done(blob), create(blob))));
        }""")
        self.press(label)
        return bytes(
            self.page.evaluate("async () => [...new Uint8Array(await (await saved).arrayBuffer())]")
        )

    def click_name(self, name):
        with self.answered():
            self.node(name).click(position={"x": 12, "y": 8})

    def find(self, text):
        self.root.get_by_label("Find a node").fill(text)
        self.key("Enter")

    def key(self, key):
        with self.answered():
            self.page.keyboard.press(key)

    def drag(self, parent, child):
        with self.answered():
            corner = {"x": 12, "y": 8}
            self.node(parent).drag_to(
                self.node(child), source_position=corner, target_position=corner
            )

    def figures(self, name):
        return self.node(name).locator(".figure").all_text_contents()

    def text(self, part):
        return self.root.locator(f".{part}").inner_text()

    def click_seconds(self, name, row):
        """From a click on a state until the frame that shows the answer has been painted."""
        return (
            self.node(name)
            .locator(".hover")
            .nth(row)
            .evaluate("""async (state) => {
            const root = state.closest(".pgm-bayes"), started = performance.now();
            const changed = new Promise((done) =>
                new MutationObserver(done).observe(root, {attributeFilter: ["data-turn"]}));
            for (const type of ["pointerdown", "pointerup", "click"])
                state.dispatchEvent(new PointerEvent(type, {bubbles: true, pointerId: 1}));
            await changed;
            await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
            return (performance.now() - started) / 1000;
        }""")
        )

    def theme(self, name):
        self.page.evaluate(
            "(theme) => jupyterapp.commands.execute('apputils:change-theme', {theme})",
            f"JupyterLab {name}",
        )
        self.page.locator(f"body[data-jp-theme-name='JupyterLab {name}']").wait_for(
            state="attached"
        )
        self.page.locator("#jupyterlab-splash").wait_for(state="detached")
