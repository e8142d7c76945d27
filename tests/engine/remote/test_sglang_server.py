"""The Unlimited-OCR profiles give the text of a direct request to SGLang's own HTTP server."""

import asyncio

import pytest

from pagestream_engine.protocol import EngineSettings, PageText, Window
from pagestream_engine.remote.engine import RemoteEngine
from tests.rig.engine import V2_CAP
from tests.rig.oracle import oracle
from tests.support import pages

pytestmark = pytest.mark.slow
IMAGES = [pages.printed(seed, (700, 1050)) for seed in range(3)]


def served(folder, model, variant):
    return oracle(folder, V2_CAP, variant=variant, **{"served-model-name": model})


async def through_the_engine(server, model, folder, count, mode, **settings):
    await asyncio.to_thread(server.wait_until_up)
    paths = [folder / f"{number}.png" for number in range(count)]
    for path, image in zip(paths, IMAGES, strict=False):
        path.write_bytes(image)
    engine = RemoteEngine(EngineSettings(remote_url=f"{server.url}/v1", model=model, **settings))
    window = Window(id="w", mode=mode, index=0, pages=list(map(str, paths)))
    return [event.text async for event in engine.read(window) if isinstance(event, PageText)]


async def test_unlimited_ocr_2(tmp_path):
    with served(tmp_path, model := "baidu/Unlimited-OCR-2", "v2") as server:
        for count, mode in (3, "base"), (1, "gundam"):
            ours = await through_the_engine(server, model, tmp_path, count, mode)
            prompt = "<PAGE><image>" * count + "Multi page parsing."
            ban = {"ngram_size": 35, "window_size": 1024}
            fields = {"images_config": {"image_mode": mode}, "custom_params": ban}
            direct = server.complete(prompt, IMAGES[:count], fields)
            # Random weights miscount three pages, which are then asked for again, one by one.
            first, *_, theirs = server.record.take()
            assert (first["ids"], len(ours)) == (theirs["ids"], count)
        assert ours == [direct.replace("<PAGE>", "")] != [""]


async def test_unlimited_ocr(tmp_path):
    from sglang.srt.sampling.custom_logit_processor import DeepseekOCRNoRepeatNGramLogitProcessor

    fields = {
        "max_tokens": 60,
        "custom_logit_processor": DeepseekOCRNoRepeatNGramLogitProcessor.to_str(),
        "custom_params": {"ngram_size": 35, "window_size": 128},
    }
    with served(tmp_path, model := "baidu/Unlimited-OCR", "v1") as server:
        texts = []
        for mode in "gundam", "base":
            [ours] = await through_the_engine(server, model, tmp_path, 1, mode, page_cap=60)
            fields["images_config"] = {"image_mode": mode}
            assert ours == server.complete("document parsing.", IMAGES[:1], fields) != ""
            texts.append(ours)
        assert texts[0] != texts[1]
