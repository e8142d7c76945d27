"""SGLang's own HTTP server and whole-document request, on a rig checkpoint or a real one."""

import base64
import contextlib
import json
import os
import shlex
import signal
import subprocess
import sys
import time
import urllib.request
from importlib import metadata

from pagestream_engine.sglang import launch
from tests.rig import checkpoint, plugin
from tests.rig.environment import rig_environment
from tests.support.processes import ROOT, free_port

KV_SLOTS, MAX_RUNNING = 120_000, 4
# Imports are faster without it. The rig's plugin turns it on again.
_WITHOUT_GC = (
    "import gc, runpy; gc.disable(); runpy.run_module('sglang.launch_server', None, '__main__')"
)
_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def verified_flags(model="Unlimited-OCR-2"):
    """SGLang's verified GPU command for the model, as {flag: value or True}."""
    path = f"sglang/cli/_commands/baidu--{model}.json"
    recipes = json.loads(metadata.distribution("sglang").locate_file(path).read_text())
    (command,) = (recipe["command"] for recipe in recipes if recipe["verified"] == "verified")
    flags = (shlex.split(flag) for flag in command.replace("\\\n", "").split("--")[1:])
    return {name: value[0] if value else True for name, *value in flags}


class Record:
    """The requests that an engine has finished, as the rig's plugin wrote them down."""

    def __init__(self, path):
        self.path = path
        self._seen = 0

    def take(self):
        lines = self.path.read_text().splitlines() if self.path.exists() else []
        new, self._seen = lines[self._seen :], len(lines)
        return [json.loads(line) for line in new]


class Oracle:
    def __init__(self, url, record, process, log):
        self.url, self.record, self.process, self._log = url, record, process, log
        self._read = {}

    def wait_until_up(self):
        deadline = time.monotonic() + 400
        while "fired up" not in (output := self._log.read_text()):
            assert self.process.poll() is None, output[-4000:]
            assert time.monotonic() < deadline, output[-4000:]
            time.sleep(0.2)

    def read(self, images, window, mode):
        """The windows that SGLang split the document into. Each document is read once."""
        if (key := (*images, window, mode)) not in self._read:
            self.request(images, window, mode)
            self._read[key] = self.record.take()
        return self._read[key]

    def request(self, images, window, mode, timeout=500):
        """The text of the whole document."""
        fields = {
            # Without this, SGLang does not split.
            "max_tokens": 1_000_000,
            "images_config": {"image_mode": mode},
            "custom_params": {"ngram_size": 35, "window_size": 1024},
            "doc_split_options": {"max_batch_pages": window},
        }
        text = "<PAGE><image>" * len(images) + "Multi page parsing."
        return self.complete(text, images, fields, timeout)

    def complete(self, text, images, fields, timeout=500):
        self.wait_until_up()
        urls = (f"data:image/png;base64,{base64.b64encode(image).decode()}" for image in images)
        content = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
        body = {
            "model": "rig",
            "messages": [{"role": "user", "content": [{"type": "text", "text": text}, *content]}],
            "temperature": 0,
            "skip_special_tokens": False,
            "stream": True,
        }
        request = urllib.request.Request(
            f"{self.url}/v1/chat/completions",
            json.dumps(body | fields).encode(),
            {"Content-Type": "application/json"},
        )
        with _direct.open(request, timeout=timeout) as response:
            chunks = [json.loads(line[6:]) for line in response if line.startswith(b"data: {")]
        assert not [chunk for chunk in chunks if "error" in chunk]
        deltas = (choice["delta"] for chunk in chunks for choice in chunk["choices"])
        return "".join(delta.get("content") or "" for delta in deltas)


@contextlib.contextmanager
def _launched(folder, flags, env, program=("-m", "sglang.launch_server")):
    flags |= {"host": "127.0.0.1", "port": free_port(), "uocr-doc-page-window": 10}
    flags |= dict.fromkeys(("incremental-streaming-output", "sleep-on-idle"), True)
    command = [sys.executable, *program]
    command += [
        f"--{name}" if value is True else f"--{name}={value}" for name, value in flags.items()
    ]
    record, log = Record(folder / "oracle.jsonl"), folder / "oracle.log"
    environment = os.environ | {plugin.RECORD: str(record.path)} | env
    with log.open("w") as output:
        process = subprocess.Popen(
            command, cwd=ROOT, env=environment, stdout=output, stderr=output, start_new_session=True
        )
    try:
        yield Oracle(f"http://127.0.0.1:{flags['port']}", record, process, log)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def on_a_gpu(folder, model, page_cap, **extra):
    """SGLang's verified command, with none of Pagestream in it."""
    flags = verified_flags() | {"model-path": model, "uocr-max-page-tokens": page_cap}
    return _launched(folder, flags | extra, {})


def oracle(folder, page_cap, env=None, variant="v2", device="cpu", **extra):
    is_v1 = variant == "v1"
    flags = verified_flags("Unlimited-OCR" if is_v1 else "Unlimited-OCR-2") | {
        "model-path": checkpoint.ensure(variant),
        "uocr-max-page-tokens": page_cap,
        "grammar-backend": "none",
        "skip-server-warmup": True,
    }
    if variant != "v2-full":
        flags |= {"max-running-requests": MAX_RUNNING, "max-total-tokens": KV_SLOTS}
    environment = rig_environment(variant)
    environment |= {plugin.ORACLE: device, "SGLANG_PLUGINS": "rig,pagestream_cpu"}
    if device == "cuda":
        return _launched(folder, flags | extra, environment | (env or {}))
    flags.pop("cuda-graph-backend-decode", None)
    flags |= {"device": "cpu", "attention-backend": "torch_native" if is_v1 else "unlimited_ocr_v2"}
    flags["chunked-prefill-size"] = launch.CPU_PREFILL_CHUNK
    environment |= launch.environment("cpu") | (env or {}) | {plugin.FORK: "1"}
    return _launched(folder, flags | extra, environment, ("-c", _WITHOUT_GC))
