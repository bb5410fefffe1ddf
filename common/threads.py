"""Sharing a batch between threads."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

SHARES_EACH = 4  # so that a thread on a slow core holds no other up


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def share_out(work: Callable[[slice], None], count: int, threads: int | None = None) -> None:
    """Call `work` on slices that cover range(count). By default every core takes part."""
    threads = min(threads or usable_cores(), count)
    if threads == 1:
        work(slice(0, count))
        return
    step = max(count // (threads * SHARES_EACH), 1)
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(work, [slice(first, first + step) for first in range(0, count, step)]))
