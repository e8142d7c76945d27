"""Turns a window's image files into the model's input, in place of SGLang's processor.

The tensors are SGLang's own, bit for bit. But SGLang scales a grey page in three colours, hashes
the whole page, and copies every tile several times in float32. Here the pixels stay bytes, until
one lookup makes them the model's numbers.
"""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from sglang.srt.managers.req_types import Modality, MultimodalDataItem, MultimodalProcessorOutput
from sglang.srt.multimodal.cache.digest import structured_digest
from sglang.srt.multimodal.processors.unlimited_ocr_v2 import (
    UnlimitedOCRV2Processor,
    UnlimitedOCRV2ProcessorOutput,
)

from pagestream_engine.cores import cores
from pagestream_engine.footprint import TILE_SIDE, VIEW_SIDE, VIEW_TOKENS, tile_grid, tile_tokens
from pagestream_engine.protocol import EngineError
from pagestream_engine.sglang.pixels import Pixels, look_up, resize
from pagestream_engine.sglang.report import WINDOW_PARAMS

# An image token stands for a square with this side.
_TOKEN_PIXELS = 64
# Only a lookahead page is asked for again. One takes up to 40 MB.
_PAGES_CACHED = 8
# More threads would outrun a GPU, and only hold more pages in memory.
_MAX_THREADS = 8


class Scaled(NamedTuple):
    """Holds a page as the vision encoder sees it: one view of the whole, and a grid of tiles."""

    view: Pixels
    tiles: list[Pixels]
    # Columns and rows, or zeros.
    grid: tuple[int, int]
    digest: bytes


def _read(path: str) -> Pixels:
    """Read a grey or RGB PNM file, whose pixels follow its header as they are."""
    with Image.open(path, formats=["PPM"]) as header:
        shape = (header.height, header.width, *([3] if header.mode == "RGB" else []))
        return np.fromfile(path, np.uint8, offset=header.tile[0].offset).reshape(shape)


def _view(page: Pixels, padding: int) -> Pixels:
    """Fit a page into the middle of a square, as Pillow's `ImageOps.pad` does."""
    longer = max(page.shape[:2])
    height, width = (max(round(side / longer * VIEW_SIDE), 1) for side in page.shape[:2])
    top, left = round((VIEW_SIDE - height) / 2), round((VIEW_SIDE - width) / 2)
    view = np.full((VIEW_SIDE, VIEW_SIDE, *page.shape[2:]), padding, np.uint8)
    view[top : top + height, left : left + width] = resize(page, (width, height))
    return view


@lru_cache(_PAGES_CACHED)
def _scale_version(path: str, _modified: int, max_tiles: int, padding: int) -> Scaled:
    page = _read(path)
    view = _view(page, padding)
    grid = columns, rows = tile_grid((page.shape[1], len(page)), max_tiles)
    if not columns:
        return Scaled(view, [], grid, structured_digest(view))
    tiled = resize(page, (columns * TILE_SIDE, rows * TILE_SIDE))
    tiles = [tile for row in np.vsplit(tiled, rows) for tile in np.hsplit(row, columns)]
    return Scaled(view, tiles, grid, structured_digest((view, tiled)))


def _scale(path: str, max_tiles: int, padding: int) -> Scaled:
    # A rescan is written to the path of the page that it replaces.
    return _scale_version(path, Path(path).stat().st_mtime_ns, max_tiles, padding)


def _as_tensor(images: Sequence[Pixels], count: int, levels: torch.Tensor) -> torch.Tensor:
    """Look pixels up in `levels`, as [image, channel, row, column], with zeros up to `count`."""
    # NumPy has no bfloat16, but it only moves the numbers. Torch would spin a thread on each core,
    # and its new memory takes longer to fill, since it does not ask for huge pages.
    table = levels.view(torch.int16 if levels.itemsize == 2 else torch.int32).numpy()
    result = np.empty((count, 3, *images[0].shape[:2]), table.dtype)
    for image, planes in zip(images, result, strict=False):
        look_up(image, table, planes)
    result[len(images) :] = 0
    return torch.from_numpy(result).view(levels.dtype)


class WindowProcessor:
    """Does the work of SGLang's processor for a model of this `dtype`, with its tokenizer.

    Raises `EngineError` if the checkpoint asks for other tensors than this would give.
    """

    def __init__(self, processor: Any, dtype: torch.dtype, max_tiles: int) -> None:
        self._theirs = theirs = processor._processor
        is_even = len(set(theirs.image_mean)) == len(set(theirs.image_std)) == 1
        if not is_even or theirs.patch_size * theirs.downsample_ratio != _TOKEN_PIXELS:
            raise EngineError("the model's processor_config.json is not that of Unlimited-OCR")
        is_v2 = isinstance(processor, UnlimitedOCRV2Processor)
        self._max_tiles = max_tiles
        self._output = UnlimitedOCRV2ProcessorOutput if is_v2 else MultimodalProcessorOutput
        self._padding = int(255 * theirs.image_mean[0])
        every_grey = Image.frombytes("L", (256, 1), bytes(range(256))).convert("RGB")
        self._levels = theirs.image_transform(every_grey)[0, 0].to(dtype)
        # Windows that nobody is waiting for are scaled here, in order. Urgent ones do not queue.
        self._in_order = ThreadPoolExecutor(min(cores(), _MAX_THREADS), "scaling")

    async def process(
        self, image_data: list[str], input_text: str, request_obj: Any, **_: Any
    ) -> Any:
        """Answer as SGLang's `process_mm_data_async` would, for the images in these files.

        But each large tensor is left as a function that makes it, for `handoff` to call.
        """
        is_tiled = request_obj.images_config["image_mode"] == "gundam"
        window = request_obj.sampling_params.get("custom_params", {}).get(WINDOW_PARAMS, {})
        threads = None if window.get("priority") else self._in_order
        max_tiles = self._max_tiles if is_tiled else 0
        run = asyncio.get_running_loop().run_in_executor
        pages = await asyncio.gather(
            *(run(threads, _scale, path, max_tiles, self._padding) for path in image_data)
        )
        return self._assemble(input_text, pages, is_tiled)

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
        def crops() -> torch.Tensor:
            # The model reads tiles in bfloat16, whatever its own dtype.
            return _as_tensor(page.tiles, tiles, self._levels.bfloat16())[None]

        # The model looks only at its shape, so it takes no memory.
        no_crops = torch.zeros(1).expand(1, max(tiles, 1), 3, tile_side, tile_side)
        item = MultimodalDataItem(
            modality=Modality.IMAGE,
            feature=partial(_as_tensor, [page.view], 1, self._levels),
            model_specific_data={
                "images_crop": crops if page.tiles else no_crops,
                "images_spatial_crop": torch.tensor([[page.grid if page.tiles else (1, 1)]]),
                "has_local_crops": [bool(page.tiles)],
            },
        )
        # SGLang's identity also covers the padding, and decides if a lookahead page's KV is copied.
        item.set_identity(structured_digest((page.digest, tiles)))
        return item
