"""Finding PyTorch, and a device for it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

from milrun.core.errors import UserError
from milrun.core.resources import Device


def import_torch() -> Any:
    try:
        import torch
    except ImportError as error:
        raise UserError(
            "Training abmil needs PyTorch, which is in milrun's `neural` extra. In milrun's folder, run: "
            'pip install ".[neural]". On Linux that brings the build for GPUs, of about 5 GB. For the small '
            "CPU build, first run: pip install torch --index-url https://download.pytorch.org/whl/cpu"
        ) from error
    return torch


def chosen_device(device: Device) -> Literal["cpu", "cuda"]:
    if device not in ("auto", "cpu", "cuda"):
        raise UserError(f"The device is {device!r}. Choose from: auto, cpu, cuda.")
    torch = import_torch()
    if device != "cpu" and torch.cuda.is_available():
        return "cuda"
    if device == "cuda":
        cause = "finds no GPU" if torch.version.cuda else "is a build without CUDA"
        raise UserError(
            f"The device is cuda, but PyTorch {torch.__version__} {cause}. Use --device cpu or auto "
            "(in Python, device=), or a machine with an NVIDIA GPU and PyTorch's build for it."
        )
    return "cpu"


def torch_device(device: Device) -> str:
    """Name the chosen device for PyTorch. A GPU gets its number: a bare "cuda" differs between threads."""
    return "cpu" if chosen_device(device) == "cpu" else f"cuda:{import_torch().cuda.current_device()}"


@contextmanager
def explaining_full_gpu(remedy: str) -> Iterator[None]:
    """Turn PyTorch's error for a GPU that is out of memory into one with a remedy."""
    try:
        yield
    except import_torch().cuda.OutOfMemoryError as error:
        raise UserError(
            f"The GPU ran out of memory. {remedy}, run fewer --jobs on it, or use --device cpu."
        ) from error
