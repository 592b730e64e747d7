"""Runs the code on the manual's pages. As a script, it redraws the pictures of the job pages."""

import contextlib
import re
import shlex
import shutil
import tempfile
from pathlib import Path

from sparsecast.cli import main

ROOT = Path(__file__).resolve().parent.parent
BLOCK = re.compile(r"```(python|bash)\n(.*?)```", re.DOTALL)
JOBS = ("camera", "scan", "spectrum", "ecg", "regression", "question")


def run_command(line):
    try:
        main(shlex.split(line)[1:])
    except SystemExit as end:
        assert end.code == 0, line


def run_page(page):
    """Gives the names that its Python defined."""
    names = {}
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(code, names)
        for line in code.splitlines() * (language == "bash"):
            run_command(line)
    return names


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for job in JOBS:
            run_page(ROOT / "docs" / f"{job}.md")
        run_command("sparsecast reproduce thresholds --out .")
        for name in (*JOBS, "thresholds"):
            shutil.copy(f"{name}.png", ROOT / "docs" / "images")
