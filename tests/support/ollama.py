"""Ollama on loopback, serving granite-docling or SmolLM2 with its real weights."""

import contextlib
import os
import shutil
import subprocess
import time

from tests.support import gguf_files
from tests.support.processes import ROOT, free_port

PROGRAM = shutil.which("ollama", path=f"{ROOT}/.cache/ollama/bin:{os.environ['PATH']}")
_MODELFILE = """FROM {}
FROM {}
TEMPLATE \"\"\"<|start_of_role|>user<|end_of_role|>{{{{ .Prompt }}}}<|end_of_text|>
<|start_of_role|>assistant<|end_of_role|>\"\"\"
PARAMETER num_ctx 8192
"""
TEXT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CHAT = """{{ range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
_TEXT_MODELFILE = """FROM {}
TEMPLATE \"\"\"{}\"\"\"
PARAMETER stop <|im_end|>
PARAMETER num_ctx {}
PARAMETER num_thread 1
"""


def serving(folder):
    return _serving(folder, "granite-docling", _MODELFILE.format(*gguf_files.granite_docling()))


def serving_text(folder, context, model=TEXT_MODEL, template=CHAT, parameters=""):
    """Serves an instruction model as `text`."""
    modelfile = _TEXT_MODELFILE.format(gguf_files.smollm(model), template, context)
    return _serving(folder, "text", modelfile + parameters)


@contextlib.contextmanager
def _serving(folder, name, modelfile):
    """Yields the URL."""
    (folder / "Modelfile").write_text(modelfile)
    host = f"127.0.0.1:{free_port()}"
    variables = os.environ | {"OLLAMA_HOST": host, "OLLAMA_NO_CLOUD": "1", "HOME": str(folder)}
    how = {"env": variables, "cwd": folder}
    with (folder / "ollama.log").open("w") as log:
        server = subprocess.Popen([PROGRAM, "serve"], stdout=log, stderr=log, **how)
    try:
        while subprocess.run([PROGRAM, "list"], capture_output=True, check=False, **how).returncode:
            assert server.poll() is None, (folder / "ollama.log").read_text()
            time.sleep(0.2)
        subprocess.run([PROGRAM, "create", name], capture_output=True, check=True, **how)
        yield f"http://{host}/v1"
    finally:
        server.terminate()
        server.wait()
