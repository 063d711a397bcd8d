"""A progress bar for reading a live cluster."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def show_progress_bar() -> Iterator[Callable[[str, int, int | None], None] | None]:
    """Yields the function that reports progress, or None if stderr is not a terminal. The bar leaves nothing behind."""
    if not sys.stderr.isatty():
        yield None
        return
    from threading import Lock

    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress

    columns = ("{task.description}", BarColumn(), MofNCompleteColumn())
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = bar.add_task("Reading the cluster", total=None)
    # For each resource, how many objects have been read, and how many there are.
    counts: dict[str, tuple[int, int | None]] = {}
    lock = Lock()

    def update_bar(resource: str, read_count: int, total_count: int | None) -> None:
        with lock:
            counts[resource] = read_count, total_count
            unfinished = [name for name, (read, total) in counts.items() if read != total]
            bar.update(
                task,
                description=f"Reading {', '.join(unfinished[:2]) or 'the cluster'}",
                completed=sum(read for read, _ in counts.values()),
                total=sum(total or read for read, total in counts.values()),
            )

    with bar:
        yield update_bar
