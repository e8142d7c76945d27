"""The overlays, judged by a real API server and by the schemas of the custom resources."""

import copy
import http.client
import json
import re
import ssl
import time

import pytest

from pagestream.cli.commands.web import web
from pagestream_engine.sglang.launch import TESTED_VERSION
from tests.ops.credentials import issue
from tests.ops.manifests import OVERLAYS, render, server_pod, the
from tests.ops.programs import background, link_node_modules, run
from tests.support.processes import ROOT, free_port

pytestmark = pytest.mark.slow

# A third party generates these from each project's own API types.
SCHEMAS = {
    "gateway.envoyproxy.io": "@kubernetes-models/envoy-gateway",
    "gateway.networking.k8s.io": "@kubernetes-models/gateway-api",
    "keda.sh": "@kubernetes-models/keda",
    "monitoring.coreos.com": "@kubernetes-models/prometheus-operator",
}


def package_of(manifest):
    return SCHEMAS.get(manifest["apiVersion"].partition("/")[0])


class Kubernetes:
    def __init__(self, port, ca):
        self._port, self._tls = port, ssl.create_default_context(cafile=ca)

    def request(self, method, path, body=None):
        line = http.client.HTTPSConnection("127.0.0.1", self._port, context=self._tls, timeout=60)
        headers = {"Authorization": "Bearer test"}
        if body:
            headers["Content-Type"] = "application/apply-patch+yaml"
        try:
            line.request(method, path, body and json.dumps(body), headers)
            response = line.getresponse()
            return response.status, response.getheader("Warning"), response.read().decode()
        finally:
            line.close()

    def complaint(self, manifest):
        """Why it is refused or warned of, if it is. Only a namespace is really made."""
        version, metadata = manifest["apiVersion"], manifest["metadata"]
        group = f"/apis/{version}" if "/" in version else f"/api/{version}"
        status, _, body = self.request("GET", group)
        assert status == 200, body
        resources = json.loads(body)["resources"]
        plural = min(r["name"] for r in resources if r["kind"] == manifest["kind"])
        path = f"{plural}/{metadata['name']}?fieldManager=test&fieldValidation=Strict"
        if manifest["kind"] != "Namespace":
            path = f"namespaces/{metadata['namespace']}/{path}&dryRun=All"
        status, warning, body = self.request("PATCH", f"{group}/{path}", manifest)
        return warning if status in (200, 201) else body


@pytest.fixture(scope="module")
def kubernetes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kubernetes")
    ca, cert, key = issue(folder, "apiserver")
    (folder / "users.csv").write_text("test,test,1,system:masters\n")
    port, store, peer = free_port(), *(f"http://127.0.0.1:{free_port()}" for _ in range(2))
    etcd = [f"--{flag}-client-urls={store}" for flag in ("listen", "advertise")]
    etcd += [f"--{flag}-peer-urls={peer}" for flag in ("listen", "initial-advertise")]
    apiserver = [
        *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", f"--secure-port={port}"),
        *("--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24"),
        *(f"--etcd-servers={store}", f"--tls-cert-file={cert}", f"--tls-private-key-file={key}"),
        *(f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}"),
        *("--service-account-issuer=test", "--token-auth-file=users.csv"),
        # No controller runs here to make the default account.
        "--disable-admission-plugins=ServiceAccount",
    ]
    with (
        background(folder, "etcd", *etcd, f"--initial-cluster=default={peer}"),
        background(folder, "kube-apiserver", *apiserver) as process,
    ):
        api, deadline = Kubernetes(port, ca), time.monotonic() + 200
        while True:
            try:
                if api.request("GET", "/readyz")[0] == 200:
                    break
            except OSError:
                pass
            log = (folder / "kube-apiserver.log").read_text()
            assert process.poll() is None, log
            assert time.monotonic() < deadline, log
            time.sleep(0.3)
        yield api


def pod_of(workload):
    """Pod Security only warns of a workload. It is its pods that are refused."""
    spec = copy.deepcopy(workload["spec"]["template"]["spec"])
    for claim in workload["spec"].get("volumeClaimTemplates", []):
        name = claim["metadata"]["name"]
        volume = {"name": name, "persistentVolumeClaim": {"claimName": name}}
        spec.setdefault("volumes", []).append(volume)
    return {"apiVersion": "v1", "kind": "Pod", "metadata": workload["metadata"], "spec": spec}


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_an_api_server_accepts_it_as_restricted(kubernetes, overlay):
    core = [manifest for manifest in render(overlay) if not package_of(manifest)]
    pods = [pod_of(manifest) for manifest in core if "template" in manifest.get("spec", {})]
    for manifest in core + pods:
        assert kubernetes.complaint(manifest) is None

    pod = pod_of(the(overlay, "Deployment"))
    del pod["spec"]["securityContext"]["runAsNonRoot"]
    assert re.search(r"violates PodSecurity \W*restricted", kubernetes.complaint(pod))
    pod["spec"]["misspelt"] = True
    assert "misspelt" in kubernetes.complaint(pod)


def misspellings(value):
    """Copies with one unknown field each, at every level but the maps that take any key."""
    if isinstance(value, list):
        for n, item in enumerate(value):
            yield from ([*value[:n], bad, *value[n + 1 :]] for bad in misspellings(item))
    elif isinstance(value, dict):
        yield value | {"misspelt": "x"}
        for key in value.keys() - {"labels", "matchLabels", "annotations", "metadata"}:
            yield from (value | {key: bad} for bad in misspellings(value[key]))


def test_custom_resources_fit_their_schemas(tmp_path):
    """TypeScript finds unknown fields, and the packages' validators find bad values."""

    def write(name, manifests):
        lines = []
        for n, manifest in enumerate(manifests):
            kind = manifest["kind"]
            module = f"{package_of(manifest)}/{manifest['apiVersion']}/{kind}"
            fields = json.dumps({key: manifest[key] for key in ("metadata", "spec")})
            lines += [
                f'import {{ {kind} as K{n} }} from "{module}"; new K{n}({fields}).validate();'
            ]
        (tmp_path / f"{name}.mts").write_text("\n".join(lines))
        return f"{name}.mts"

    custom = [m for overlay in OVERLAYS for m in render(overlay) if package_of(m)]
    assert {package_of(manifest) for manifest in custom} == set(SCHEMAS.values())
    misspelt = [m | {"spec": spec} for m in custom for spec in misspellings(m["spec"])]
    bad_value = copy.deepcopy(the("gpu", "BackendTrafficPolicy"))
    bad_value["spec"]["timeout"]["http"]["requestTimeout"] = "never"
    link_node_modules(tmp_path)
    flags = "--strict", "--skipLibCheck", "--module", "nodenext", "--lib", "es2022"
    files = write("ours", custom), write("misspelt", misspelt), write("value", [bad_value])

    errors = run("tsc", *flags, *files, cwd=tmp_path, check=False).stdout
    expected = [f"misspelt.mts({n + 1}" for n in range(len(misspelt))]
    assert re.findall(r"^[^\s,]+", errors, re.M) == expected, errors
    run("node", "ours.mjs", cwd=tmp_path)
    assert "requestTimeout" in run("node", "value.mjs", cwd=tmp_path, check=False).stderr


def test_the_gateway_lifts_the_limits_that_cut_or_slow_streams():
    route, client = (the("gpu", f"{side}TrafficPolicy")["spec"] for side in ("Backend", "Client"))
    for policy in (route, client):
        (target,) = policy["targetRefs"]
        assert the("gpu", target["kind"], target["name"])
        assert policy["http2"]["maxConcurrentStreams"] > 2 * 256
        assert policy["http2"]["initialStreamWindowSize"].endswith("Mi")
    assert route["timeout"]["http"]["requestTimeout"] == "0s"
    assert client["timeout"]["http"]["streamIdleTimeout"].endswith("h")


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_the_drain_fits_the_grace_period(overlay):
    pod = server_pod(overlay)
    (server,) = pod["containers"]
    drain = int(dict(arg.split("=") for arg in server["args"])["--drain"])
    sleep = server["lifecycle"]["preStop"]["sleep"]["seconds"]
    assert sleep + drain + 20 <= pod["terminationGracePeriodSeconds"]


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_the_dockerfile_fits_the_manifests_and_the_sources(overlay):
    text = (ROOT / "k8s/overlays" / overlay.replace("rocm", "gpu") / "Dockerfile").read_text()
    assert f"\nUSER {server_pod(overlay)['securityContext']['runAsUser']}\n" in text
    copied = [name for line in re.findall(r"^COPY (.*)", text, re.M) for name in line.split()[:-1]]
    assert [name for name in copied if not (ROOT / name).exists()] == []
    assert (f"\nFROM lmsysorg/sglang:v{TESTED_VERSION}${{VARIANT}}\n" in text) == (overlay != "cpu")


@pytest.mark.parametrize(("overlay", "gpu"), [("gpu", "nvidia.com/gpu"), ("rocm", "amd.com/gpu")])
def test_a_pod_asks_for_one_makers_gpu_and_knows_its_shared_memory(overlay, gpu):
    pod, settings = server_pod(overlay), the(overlay, "ConfigMap", "pagestream-settings")["data"]
    (server,) = pod["containers"]
    assert server["image"].endswith(f"-{overlay}:0.3.0")
    assert server["resources"]["limits"].keys() == {"memory", gpu}
    assert [toleration["key"] for toleration in pod["tolerations"]] == [gpu]
    (shm,) = (volume["emptyDir"] for volume in pod["volumes"] if volume["name"] == "shm")
    assert shm["sizeLimit"] == f"{int(settings['PAGESTREAM_SHM_MIB']) // 1024}Gi"


def test_the_web_route_leads_to_a_command_line_that_the_gateway_takes():
    (container,) = the("gpu", "Deployment", "web")["spec"]["template"]["spec"]["containers"]
    flags = web.make_context("web", list(container["args"])).params
    route = the("gpu", "HTTPRoute", "web")["spec"]
    ((backend,),) = (rule["backendRefs"] for rule in route["rules"])
    (port,) = the("gpu", "Service", backend["name"])["spec"]["ports"]
    assert flags["listen"].endswith(f":{port['port']}")
    assert container["image"] == server_pod("gpu")["containers"][0]["image"]
    listeners = [listener["name"] for listener in the("gpu", "Gateway")["spec"]["listeners"]]
    assert listeners == ["grpc", route["parentRefs"][0]["sectionName"]]
