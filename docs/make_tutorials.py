"""Run the tutorials, and put what they print and draw into the manual.

`python docs/make_tutorials.py [NAME...]` fills the text block that follows a block of code.
"""

import contextlib
import io
import re
import shutil
import sys
import tempfile
from pathlib import Path

DOCS = Path(__file__).resolve().parent
CODE_AND_OUTPUT = re.compile(
    r"(?P<block>```python\n(?P<code>.*?)```\n)(\n```text\n.*?```\n)?", re.DOTALL
)
PICTURE = re.compile(r'src="\.\./pictures/tutorials/([\w.]+)"')


def with_fresh_output(page):
    """A tutorial's text, with what its code prints now. Its files go to the current folder."""
    names = {"__name__": "__main__"}

    def run(match):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(match["code"], names)
        lines = [line.rstrip() + "\n" for line in printed.getvalue().rstrip().splitlines()]
        return match["block"] + (f"\n```text\n{''.join(lines)}```\n" if lines else "")

    return CODE_AND_OUTPUT.sub(run, page)


if __name__ == "__main__":
    for path in sorted((DOCS / "tutorials").glob("*.md")):
        if sys.argv[1:] and path.stem not in sys.argv[1:]:
            continue
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            page = with_fresh_output(path.read_text("utf-8"))
            for picture in PICTURE.findall(page):
                shutil.copy(picture, DOCS / "pictures/tutorials")
        path.write_text(page, "utf-8")
