"""Finding PyTorch, and a device for it."""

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
