"""The widget after its kernel is gone. This runs after the other tests, which need a warm kernel."""

import pytest

pytestmark = pytest.mark.xdist_group("browser")


def test_an_interrupt_a_restart_and_a_saved_notebook(lab):
    lab.root = lab.root.first
    lab.show(
        "import time; w = pb.explore(pb.examples.asia())\n"
        "w._actions.tidy = lambda **room: (open('asleep', 'w').close(), time.sleep(100))\n"
        "display(w, pb.explore(pb.naive_star('hub', range(80))))"
    )
    still = lab.page.locator(".pgm-bayes-still img")
    assert still.count() == 1 and not still.is_visible()
    with lab.answered():
        lab.root.get_by_role("button", name="Tidy").click()
        while not (lab.folder / "asleep").exists():
            lab.page.wait_for_timeout(50)
        lab.root.get_by_text("Python is at work").wait_for()
        lab.page.evaluate("notebook.sessionContext.session.kernel.interrupt()")
    assert "Interrupted" in lab.text("remark")
    lab.page.evaluate("notebook.sessionContext.restartKernel()")
    lab.root.get_by_role("button", name="Tidy").click()
    lab.root.get_by_text("run this cell again").wait_for()
    assert "busy" not in lab.root.get_attribute("class")
    lab.root.locator("svg").focus()
    lab.page.keyboard.press("Control+s")
    lab.page.wait_for_function("!notebook.model.dirty")
    cells = lab.cells()
    lab.page.keyboard.type("add")
    assert lab.cells() == cells
    lab.page.close()
    lab.open()
    lab.page.locator(".pgm-bayes-still img").wait_for()
    lab.page.get_by_text("A network of 81 nodes").wait_for()
    lost = lab.page.get_by_text("model not found")
    lost.nth(1).wait_for(state="attached")
    assert not any(message.is_visible() for message in lost.all())
    lab.errors.clear()  # Jupyter itself reports the widget that it could not find.
