"""Progress bars on stderr."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(label: str, total: int, shown: bool | None) -> Iterator[Callable[[int], None]]:
    """Yields a function that takes the amount done. `shown=None` shows the bar only on a terminal."""
    if not (sys.stderr.isatty() if shown is None else shown):
        yield lambda done: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bars:
        task = bars.add_task(label, total=total)
        yield lambda done: bars.update(task, completed=done)


@contextmanager
def status_line(shown: bool | None) -> Iterator[Callable[[str], None]]:
    """For work of unknown length. Yields a function that takes a few words on what is being done."""
    if not (sys.stderr.isatty() if shown is None else shown):
        yield lambda words: None
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("") as line:
        yield lambda words: line.update(Text(words))
