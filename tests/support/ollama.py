"""Ollama on loopback, serving granite-docling with its real weights."""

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


@contextlib.contextmanager
def serving(folder):
    """Yields the URL."""
    (folder / "Modelfile").write_text(_MODELFILE.format(*gguf_files.granite_docling()))
    host = f"127.0.0.1:{free_port()}"
    variables = os.environ | {"OLLAMA_HOST": host, "OLLAMA_NO_CLOUD": "1", "HOME": str(folder)}
    how = {"env": variables, "cwd": folder}
    with (folder / "ollama.log").open("w") as log:
        server = subprocess.Popen([PROGRAM, "serve"], stdout=log, stderr=log, **how)
    try:
        while subprocess.run([PROGRAM, "list"], capture_output=True, check=False, **how).returncode:
            assert server.poll() is None, (folder / "ollama.log").read_text()
            time.sleep(0.2)
        subprocess.run(
            [PROGRAM, "create", "granite-docling"], capture_output=True, check=True, **how
        )
        yield f"http://{host}/v1"
    finally:
        server.terminate()
        server.wait()
