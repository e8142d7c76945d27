"""Turns a window's image files into the model's input, in place of SGLang's processor.

The tensors are SGLang's own, bit for bit. But SGLang scales a grey page in three colours, hashes
the whole page, and copies every tile several times in float32. Here the pixels stay bytes, until
one lookup makes them the model's numbers.
"""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageOps, _imaging
from sglang.srt.configs.unlimited_ocr import _V2_MAX_CROPS, dynamic_preprocess
from sglang.srt.managers.req_types import Modality, MultimodalDataItem, MultimodalProcessorOutput
from sglang.srt.multimodal.cache.digest import structured_digest
from sglang.srt.multimodal.processors.unlimited_ocr_v2 import (
    UnlimitedOCRV2Processor,
    UnlimitedOCRV2ProcessorOutput,
)

from pagestream_engine.cores import cores
from pagestream_engine.footprint import TILE_SIDE, VIEW_SIDE, VIEW_TOKENS, tile_tokens
from pagestream_engine.protocol import EngineError
from pagestream_engine.sglang.report import WINDOW_PARAMS

# An image token stands for a square with this side.
_TOKEN_PIXELS = 64
_V1_MAX_TILES = 32
# Only a lookahead page is asked for again. One takes up to 40 MB.
_PAGES_CACHED = 8
# More threads would outrun a GPU, and only hold more pages in memory.
_MAX_THREADS = 8
# Pillow's blocks have up to 16 MiB. So many hold a colour page and its scaled copies.
_BLOCKS_FOR_A_THREAD = 6

# Rows of grey or RGB pixels.
Pixels = NDArray[np.uint8]


class Scaled(NamedTuple):
    """Holds a page as the vision encoder sees it: one view of the whole, and a grid of tiles."""

    view: Pixels
    tiles: list[Pixels]
    # Columns and rows, or zeros.
    grid: tuple[int, int]
    digest: bytes


@lru_cache(_PAGES_CACHED)
def _scale_version(path: str, _modified: int, max_tiles: int, padding: int) -> Scaled:
    with Image.open(path) as file:
        page = file if file.mode in ("L", "RGB") else file.convert("RGB")
        tiles, grid = [], (0, 0)
        if max_tiles and max(page.size) > TILE_SIDE:
            tiles, grid = dynamic_preprocess(page, max_num=max_tiles, image_size=TILE_SIDE)
        colour = (padding,) * len(page.getbands())
        view = ImageOps.pad(page, (VIEW_SIDE, VIEW_SIDE), color=colour)
    pixels = [np.asarray(image) for image in (view, *tiles)]
    return Scaled(pixels[0], pixels[1:], grid, structured_digest((pixels, grid)))


def _scale(path: str, max_tiles: int, padding: int) -> Scaled:
    # A rescan is written to the path of the page that it replaces.
    return _scale_version(path, Path(path).stat().st_mtime_ns, max_tiles, padding)


def _as_tensor(images: Sequence[Pixels], count: int, levels: torch.Tensor) -> torch.Tensor:
    """Look pixels up in `levels`, as [image, channel, row, column], with zeros up to `count`."""
    result = torch.empty(count, 3, *images[0].shape[:2], dtype=levels.dtype)
    # NumPy has no bfloat16, but it only moves the numbers. Torch would spin a thread on each core.
    bits = torch.int16 if levels.itemsize == 2 else torch.int32
    table, planes = levels.view(bits).numpy(), result.view(bits).numpy()
    for image, target in zip(images, planes, strict=False):
        if image.ndim == 2:
            target[:] = table.take(image)
        else:
            table.take(image.transpose(2, 0, 1), out=target, mode="wrap")
    planes[len(images) :] = 0
    return result


class WindowProcessor:
    """Does the work of SGLang's processor for a model of this `dtype`, with its tokenizer.

    Raises `EngineError` if the checkpoint asks for other tensors than this would give.
    """

    def __init__(self, processor: Any, dtype: torch.dtype) -> None:
        self._theirs = theirs = processor._processor
        is_even = len(set(theirs.image_mean)) == len(set(theirs.image_std)) == 1
        if not is_even or theirs.patch_size * theirs.downsample_ratio != _TOKEN_PIXELS:
            raise EngineError("the model's processor_config.json is not that of Unlimited-OCR")
        is_v2 = isinstance(processor, UnlimitedOCRV2Processor)
        self._max_tiles = _V2_MAX_CROPS if is_v2 else _V1_MAX_TILES
        self._output = UnlimitedOCRV2ProcessorOutput if is_v2 else MultimodalProcessorOutput
        self._padding = int(255 * theirs.image_mean[0])
        every_grey = Image.frombytes("L", (256, 1), bytes(range(256))).convert("RGB")
        self._levels = theirs.image_transform(every_grey)[0, 0].to(dtype)
        threads = min(cores(), _MAX_THREADS)
        # Otherwise the kernel would clear new memory for every image.
        _imaging.set_blocks_max(_BLOCKS_FOR_A_THREAD * threads)
        # Windows that nobody is waiting for are scaled here, in order. Urgent ones do not queue.
        self._in_order = ThreadPoolExecutor(threads, "scaling")

    async def process(
        self, image_data: list[str], input_text: str, request_obj: Any, **_: Any
    ) -> Any:
        """Answer as SGLang's `process_mm_data_async` would, for the images in these files."""
        is_tiled = request_obj.images_config["image_mode"] == "gundam"
        window = request_obj.sampling_params.get("custom_params", {}).get(WINDOW_PARAMS, {})
        threads = None if window.get("priority") else self._in_order
        max_tiles = self._max_tiles if is_tiled else 0
        run = asyncio.get_running_loop().run_in_executor
        pages = await asyncio.gather(
            *(run(threads, _scale, path, max_tiles, self._padding) for path in image_data)
        )
        return await asyncio.to_thread(self._assemble, input_text, pages, is_tiled)

    def _assemble(self, prompt: str, pages: Sequence[Scaled], is_tiled: bool) -> Any:
        """Put the pages in the places of the prompt's image tokens."""
        theirs, items = self._theirs, []
        # The vision encoder takes pages together only if they have the same number of tiles.
        tiles = max(len(page.tiles) for page in pages)
        first, *texts = prompt.split(theirs.image_token)
        ids = theirs.encode(first)
        for page, text in zip(pages, texts, strict=True):
            count = VIEW_TOKENS + tile_tokens(page.grid)
            item = self._item(page, tiles, TILE_SIDE if is_tiled else VIEW_SIDE)
            item.offsets = [(len(ids), len(ids) + count - 1)]
            items.append(item)
            ids += [theirs.image_token_id] * count + theirs.encode(text, bos=False)
        return self._output(mm_items=items, input_ids=ids, im_token_id=theirs.image_token_id)

    def _item(self, page: Scaled, tiles: int, tile_side: int) -> MultimodalDataItem:
        if page.tiles:
            # The model reads tiles in bfloat16, whatever its own dtype.
            crops = _as_tensor(page.tiles, tiles, self._levels.bfloat16())
        else:
            # The model looks only at the shape, so this takes no memory.
            crops = torch.zeros(1).expand(max(tiles, 1), 3, tile_side, tile_side)
        item = MultimodalDataItem(
            modality=Modality.IMAGE,
            feature=_as_tensor([page.view], 1, self._levels),
            model_specific_data={
                "images_crop": crops[None],
                "images_spatial_crop": torch.tensor([[page.grid if page.tiles else (1, 1)]]),
                "has_local_crops": [bool(page.tiles)],
            },
        )
        # SGLang's identity also covers the padding, and decides if a lookahead page's KV is copied.
        item.set_identity(structured_digest((page.digest, tiles)))
        return item
