"""A progress bar for reading a live cluster."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def show_progress_bar() -> Iterator[Callable[[str, int, int | None], None] | None]:
    """The callback for `read_live`, or None where stderr is not a terminal. The bar leaves nothing behind."""
    if not sys.stderr.isatty():
        yield None
        return
    from threading import Lock

    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress

    columns = ("{task.description}", BarColumn(), MofNCompleteColumn())
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = bar.add_task("Reading the cluster", total=None)
    counts: dict[str, tuple[int, int | None]] = {}
    lock = Lock()

    def show(resource: str, read: int, total: int | None) -> None:
        with lock:
            counts[resource] = read, total
            unfinished = [name for name, (done, whole) in counts.items() if done != whole]
            bar.update(
                task,
                description=f"Reading {', '.join(unfinished[:2]) or 'the cluster'}",
                completed=sum(done for done, _ in counts.values()),
                total=sum(whole or done for done, whole in counts.values()),
            )

    with bar:
        yield show
