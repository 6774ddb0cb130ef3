"""A pretrained network that turns pictures into features, through transformers."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from PIL import Image

from milrun.core.errors import UserError
from milrun.data.read.reading import first_line

_PREPARATION = ("size", "crop_size", "image_mean", "image_std", "rescale_factor")


class Encoder:
    """A vision model of a kind that transformers itself defines, so no code comes from a hub or a folder.

    Parameters
    ----------
    name : str
        A model's name on the Hugging Face Hub, or a folder that `save_pretrained` wrote.
    device : {"cpu", "cuda"}
    cores : int
    """

    def __init__(self, name: str, device: str, cores: int) -> None:
        self.name, self.device = name, device
        self.batch_size = 8 if device == "cpu" else 64
        torch.set_num_threads(cores)
        self._processor, network = _load(name)
        self.digest = _digest(network, self._processor)
        self._has_class_token = any(
            key.endswith(("cls_token", "class_embedding")) for key, _ in network.named_parameters()
        )
        self._network = network.to(device).eval()
        self.width = self._tried_width()

    def prepare(self, images: Sequence[Image.Image]) -> torch.Tensor:
        """Resize and normalise pictures as the encoder's own settings say."""
        return self._processor(images=list(images), return_tensors="pt")["pixel_values"]

    def encode(self, pixels: torch.Tensor) -> NDArray[np.float32]:
        """A row for each picture: the last layer's class token, or else its mean over the picture."""
        try:
            with torch.inference_mode():
                last = self._network(pixel_values=pixels.to(self.device)).last_hidden_state
        except torch.OutOfMemoryError as error:
            raise UserError(
                f"The GPU has too little free memory for {self.name}. Free some, or use --device cpu."
            ) from error
        if last.ndim == 4:  # A convolutional network gives channels, rows and columns.
            return last.mean(dim=(2, 3)).cpu().numpy()
        return (last[:, 0] if self._has_class_token else last.mean(dim=1)).cpu().numpy()

    def _tried_width(self) -> int:
        """Encode one picture twice, to refuse now a network that would fail or give features by chance."""
        picture = Image.radial_gradient("L").convert("RGB")
        try:
            first, second = self.encode(self.prepare([picture, picture]))
        except UserError:
            raise
        except (AttributeError, KeyError, RuntimeError, TypeError, ValueError) as error:
            raise _unusable(self.name, f"it does not encode pictures ({first_line(error)})") from error
        if not np.allclose(first, second, rtol=1e-2, atol=1e-3):
            raise _unusable(self.name, "it gives one picture different features each time")
        return len(first)


def _load(name: str) -> tuple[Any, Any]:
    """The image processor and the network. A model that also reads text gives its vision part."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        config._attn_implementation = None  # A config could name a kernel on the hub here, which is code.
        network, report = transformers.AutoModel.from_pretrained(
            name, config=config, trust_remote_code=False, dtype=torch.float32, output_loading_info=True
        )
        processor = transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
    except Exception as error:  # The hub, the file formats and the models each raise their own kinds.
        if "trust_remote_code" in str(error):
            raise _unusable(name, "it brings its own code, which milrun never runs") from error
        place = "the folder" if Path(name).is_dir() else "no folder has that name, and the hub's model"
        raise _unusable(name, f"{place} cannot be loaded ({first_line(error)})") from error
    if untrained := sorted(filter(_is_used, report["missing_keys"])):
        raise _unusable(name, f"its file lacks weights, such as {untrained[0]}")
    return processor, getattr(network, "vision_model", network)


def _is_used(key: str) -> bool:
    """Whether a weight bears on the features. Many files lack the others, which are then random."""
    return "pooler" not in key and "mask_token" not in key


def _digest(network: Any, processor: Any) -> str:
    """Identify the encoder by its preparation and its weights' values, since their names can change."""
    weights = [
        value.detach().contiguous().numpy() for key, value in network.named_parameters() if _is_used(key)
    ]
    settings = json.loads(processor.to_json_string())
    parts = sorted(hashlib.sha256(array).hexdigest() for array in weights)
    parts.append(json.dumps([settings.get(key) for key in _PREPARATION], sort_keys=True))
    return hashlib.sha256(" ".join(parts).encode()).hexdigest()[:16]


def _unusable(name: str, problem: str) -> UserError:
    return UserError(
        f"The encoder '{name}' cannot be used: {problem}. Give --encoder a vision model that transformers "
        "knows, by its name or its folder. For gated encoders and those of timm, use TRIDENT."
    )
