"""Take the picture of the explorer, in a real JupyterLab. Needs chromium on PATH."""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))
from tests.explorer.lab import jupyter_lab

with tempfile.TemporaryDirectory() as folder, jupyter_lab(Path(folder)) as lab:
    lab.show("d = pb.examples.asia().sample(5000, 0); pb.explore(pb.hill_climb(d), d, height=500)")
    lab.click_state("smoke", 0)
    lab.click_state("xray", 0)
    lab.page.mouse.move(0, 0)
    lab.root.screenshot(path=Path(__file__).parent / "pictures/explorer.png")
