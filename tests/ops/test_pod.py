"""The server as each overlay's pod starts it, on the fake engine."""

import asyncio
import base64
import json
import re
import secrets
import sys

import pymupdf
import pytest

from pagestream import AsyncClient, InputError, Tls, UnauthenticatedError
from pagestream_server.command import command
from tests.fakes.engine import expected_texts
from tests.ops import manifests
from tests.ops.credentials import ALICE, issue, write_tokens
from tests.ops.watching import WatchedServer, probe
from tests.support import pages
from tests.support.processes import FAKE, clean_environment
from tests.support.waiting import collect, eventually

pytestmark = pytest.mark.slow

PASSWORD, WRONG, STORE_PASSWORD = "open-sesame-4711", "open-barley-0815", "hush-2718"


class Pod(WatchedServer):
    """Only what a kubelet would supply differs: volumes are folders, and ports are on loopback."""

    def __init__(self, overlay, folder, store, **variables):
        super().__init__(folder)
        self._overlay, spec = overlay, manifests.server_pod(overlay)
        (self.container,) = spec["containers"]
        named = {"grpc": self.address, "health": self.health, "metrics": self.metrics}
        self.ports = {
            port["containerPort"]: named[port["name"]] for port in self.container["ports"]
        }
        self.mounts = {m["mountPath"]: folder / m["name"] for m in self.container["volumeMounts"]}
        for volume in self.mounts.values():
            volume.mkdir()
        self._command = [sys.executable, "-m", *FAKE]
        for flag, value in (arg.split("=") for arg in self.container["args"]):
            self._command += [flag, self._local(value)]
        self._env = clean_environment(**self._variables(store), **variables)
        if self._env.get("PAGESTREAM_ENGINE") == "pipeline":
            # The fake stands in for a model, and the pipeline engine has none.
            self._env["PAGESTREAM_ENGINE"] = "local"
            self._env.pop("PAGESTREAM_RECOGNIZER")

    def _local(self, value):
        if value.startswith("0.0.0.0:"):
            return self.ports[int(value.partition(":")[2])]
        if value.startswith("/"):
            (mount,) = [mount for mount in self.mounts if f"{value}/".startswith(f"{mount}/")]
            return f"{self.mounts[mount]}{value.removeprefix(mount)}"
        return value

    def _secret(self, name, store):
        """The overlay's own, if it has one, with the addresses and keys of the test's store."""
        assert name.startswith("pagestream-store")
        own = [m for m in manifests.render(self._overlay) if m["metadata"]["name"] == name]
        data = {
            key: base64.b64decode(value).decode() for m in own for key, value in m["data"].items()
        }
        assert not own or store.keys() <= data.keys()
        return data | store

    def _variables(self, store):
        found = {}
        for source in self.container["envFrom"]:
            if "secretRef" in source:
                found |= self._secret(source["secretRef"]["name"], store)
            else:
                name = source["configMapRef"]["name"]
                found |= manifests.the(self._overlay, "ConfigMap", name)["data"]
        for entry in self.container["env"]:
            ref = entry.get("valueFrom", {}).get("secretKeyRef")
            found[entry["name"]] = (
                self._secret(ref["name"], store)[ref["key"]] if ref else entry["value"]
            )
        self.variables = {name: self._local(value) for name, value in found.items()}
        return self.variables

    async def passes(self, name):
        check = self.container[f"{name}Probe"]["grpc"]
        return await probe(self.ports[check["port"]], check["service"])


def series_named_by_the_manifests():
    queries = [rule["expr"] for rule in manifests.alerts().values()]
    queries += [manifests.scaler()["query"], *manifests.dashboard_queries()]
    for name, selector in re.findall(r"pagestream_(\w+)(\{.*?\})?", " ".join(queries)):
        yield name, {}
        for label, values in re.findall(r'(\w+)[=!~]+"(.*?)"', selector):
            # Prometheus adds the namespace.
            yield from ((name, {label: v}) for v in values.split("|") if label != "namespace")


@pytest.mark.parametrize("overlay", manifests.OVERLAYS)
async def test_a_pod_starts_reads_reports_and_drains(cluster, tmp_path, overlay):
    (_, database, _, blobs), aws = cluster.new_store()
    database = database.replace("@", f":{STORE_PASSWORD}@")
    store = {"PAGESTREAM_DATABASE": database, "PAGESTREAM_BLOBS": blobs, **aws}
    pod = Pod(overlay, tmp_path, store, FAKE_DELAY="0.3")
    known = {f"PAGESTREAM_{flag.name.upper()}" for flag in command.params}
    assert {name for name in pod.variables if name.startswith("PAGESTREAM_")} <= known
    assert {"PAGESTREAM_MODEL", "PAGESTREAM_ENGINE"} & pod.variables.keys()
    write_tokens(tmp_path / "keys")
    (tmp_path / "keys/secret").write_text(key := secrets.token_hex(32))
    tls = Tls(issue(tmp_path / "tls", "tls")[0]) if overlay != "cpu" else None
    locked = pages.pdf(["Confidential"], encryption=pymupdf.PDF_ENCRYPT_AES_256, user_pw=PASSWORD)

    with pod:
        for name in ("startup", "liveness", "readiness"):
            assert await pod.passes(name)
        async with AsyncClient(pod.address, token="unknown-0123456789", tls=tls) as stranger:
            with pytest.raises(UnauthenticatedError):
                await stranger.info()
        async with AsyncClient(pod.address, token=ALICE, tls=tls) as client:
            results = await collect(client.read(map(pages.tiny, range(3)), "first"))
            assert [page.markdown for page in results] == expected_texts(range(3))
            async with await client.open("locked") as session:
                with pytest.raises(InputError):
                    await session.push(locked, password=WRONG)
                await session.push(locked, password=PASSWORD)
                await session.finish()
                assert [page.status for page in await collect(session.pages())] == ["ok"]

            scrape = await pod.until(lambda m: None not in (m("kv_slots"), m("queued_pages")))
            wanted = list(series_named_by_the_manifests())
            assert ("windows_total", {"context": "rebuilt"}) in wanted
            assert [(n, labels) for n, labels in wanted if scrape(n, **labels) is None] == []
            assert scrape("call_errors_total", reason="UNAUTHENTICATED") == 1

            async with await client.open("drained", window=10) as session:
                await session.push(pages.tiff(range(10)))
                await session.finish()
                await collect(session.pages(until=1))
        pod.process.terminate()
        await eventually(lambda: "draining" in pod.log.read_text())
        assert [await pod.passes(name) for name in ("liveness", "readiness")] == [True, False]
        assert await asyncio.to_thread(pod.process.wait, 60) == 0

    log = pod.log.read_text()
    assert "first" in {json.loads(line).get("session") for line in log.splitlines()}
    hidden = [ALICE, "unknown-0123456789", PASSWORD, WRONG, STORE_PASSWORD, key]
    hidden += ["Confidential", " chain "]
    assert [text for text in hidden if text in log + scrape.text] == []
