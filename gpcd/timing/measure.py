"""Clocks and memory gauges that work on a CPU and on CUDA."""

import threading
import time
from collections.abc import Callable

import psutil
import torch

from gpcd.system.products import product


def seconds(work: Callable[[], object], device: torch.device) -> float:
    """The wall time of `work`, including what it leaves queued on a CUDA device."""
    _wait(device)
    started = time.perf_counter()
    work()
    _wait(device)
    return time.perf_counter() - started


def seconds_and_peak(work: Callable[[], object], device: torch.device) -> tuple[float, float]:
    """Also the most gigabytes held meanwhile: on the GPU, or by the process less mapped files."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        return seconds(work, device), torch.cuda.max_memory_allocated(device) / 1e9
    process, done, samples = psutil.Process(), threading.Event(), list[int]()

    def watch() -> None:
        while not samples or not done.wait(0.05):
            memory = process.memory_info()
            samples.append(memory.rss - getattr(memory, "shared", 0))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        taken = seconds(work, device)
    finally:
        done.set()
        watcher.join()
    return taken, max(samples) / 1e9


def matmul_rate(device: torch.device) -> float:
    """The best rate, in operations a second, of a large dense product in single precision."""
    size = 8192 if device.type == "cuda" else 1024
    matrix = torch.rand(size, size, device=device)
    return 2 * size**3 / min(seconds(lambda: product(matrix, matrix), device) for _ in range(8))


def _wait(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize(device)
