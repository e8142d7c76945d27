"""The browser app's main paths in Firefox, which tools/firefox.mjs drives."""

import asyncio
import json
import shutil
from pathlib import Path
from subprocess import PIPE

from pagestream import AsyncClient
from tests.ops.credentials import ALICE, write_tokens
from tests.support.browsing import IN_BROWSER, sheet
from tests.support.engines import tesseract
from tests.support.gateways import gateway_to, tool
from tests.support.local_server import running
from tests.support.waiting import eventually

pytestmark = IN_BROWSER


async def test_a_document_is_given_corrected_found_and_downloaded(program, tmp_path):
    # Node looks for packages in the folders above a script.
    script = shutil.copy(Path(__file__).with_name("tools") / "firefox.mjs", tmp_path)
    (tmp_path / "node_modules").symlink_to(tool("node_modules/puppeteer-core").parent)
    files = [tmp_path / f"{title}.png" for title in ("Bricks", "Apples")]
    for file in files:
        file.write_bytes(sheet(file.stem)["buffer"])
    async with (
        running(tmp_path / "data", tesseract(), tokens_file=write_tokens(tmp_path)) as app,
        AsyncClient(app.address, token="") as client,
        gateway_to(client, needs_tokens=True) as web,
    ):
        arguments = script, program("firefox-esr"), str(web.base_url), ALICE, tmp_path, *files
        node = await asyncio.create_subprocess_exec("node", *arguments, stdin=PIPE, stdout=PIPE)
        try:
            said = await node.stdout.readline()
            assert said, "the script has failed"
            download = tmp_path / "Fruit.txt"
            text = await eventually(lambda: download.exists() and download.read_text())
        finally:
            node.stdin.close()
            await node.wait()
    seen = json.loads(said)
    assert seen.pop("scanWidth") > 300
    assert seen == {"errors": [], "account": "alice", "marked": "quinces", "search": "quin"}
    assert [page.split("\n")[0] for page in text.split("\f")[:2]] == ["Apples quinces", "Bricks"]
