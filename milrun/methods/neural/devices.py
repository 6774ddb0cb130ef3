"""Finding PyTorch, and a device for it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

from milrun.core.errors import UserError
from milrun.core.extras import import_extra
from milrun.core.resources import Device


def import_torch() -> Any:
    return import_extra("torch", "neural", "Training abmil")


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
