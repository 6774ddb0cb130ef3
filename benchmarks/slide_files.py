"""Made-up whole slides and a tiny encoder, for the benchmarks and the tests."""

import struct
import zlib
from pathlib import Path

import numpy as np

BLOCK = 256  # The side of the squares in which a slide is stored.


def write_slide(path: Path, levels: list[np.ndarray], mpp: float | None, repeats: int = 1) -> Path:
    """Write RGB levels, whose sides are multiples of BLOCK, as a tiled TIFF in Aperio's layout.

    `repeats` lays that many copies along each side. They share their bytes, so a huge slide is a small file.
    """
    description = b"Aperio Image Library\n" + (f"|MPP = {mpp}".encode() if mpp else b"") + b"\0"
    content, link = bytearray(b"II*\0\0\0\0\0"), 4

    def append(data: bytes) -> int:
        content.extend(b"\0" * (len(content) % 2))
        content.extend(data)
        return len(content) - len(data)

    for level in levels:
        height, width = level.shape[:2]
        blocks = level.reshape(height // BLOCK, BLOCK, width // BLOCK, BLOCK, 3).swapaxes(1, 2)
        packed = [[zlib.compress(block.tobytes(), 1) for block in row] for row in blocks]
        places = np.tile(
            [[(append(data), len(data)) for data in row] for row in packed], (repeats, repeats, 1)
        )
        # The tags give the size, bits, compression, colours, description, channels, and the blocks.
        tags = {256: [width * repeats], 257: [height * repeats], 258: [8, 8, 8], 259: [8], 262: [2], 277: [3]}
        tags |= {322: [BLOCK], 323: [BLOCK], 324: places[..., 0].ravel(), 325: places[..., 1].ravel()}
        entries = [(270, 2, len(description), append(description))]
        for tag, values in tags.items():
            value = values[0] if len(values) == 1 else append(np.array(values, "<u4").tobytes())
            entries.append((tag, 4, len(values), value))
        directory = b"".join(struct.pack("<HHII", *entry) for entry in sorted(entries))
        struct.pack_into("<I", content, link, append(struct.pack("<H", len(entries)) + directory + bytes(4)))
        link = len(content) - 4
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def write_tiny_encoder(folder: Path, seed: int = 0) -> Path:
    """Save a vision transformer with one narrow layer of random weights."""
    import torch
    from transformers import ViTConfig, ViTModel

    torch.manual_seed(seed)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1}
    network = ViTModel(
        ViTConfig(image_size=32, patch_size=16, initializer_range=0.3, **sizes), add_pooling_layer=False
    )
    network.save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(
        '{"image_processor_type": "ViTImageProcessor", "size": 32}'
    )
    return folder
