"""The gRPC server: its address, keepalive, health and reflection."""

import ipaddress
import socket

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from pagestream.v1 import service_pb2, service_pb2_grpc
from pagestream_server.api.servicer import Servicer
from pagestream_server.errors import StartupError

SERVICE = service_pb2.DESCRIPTOR.services_by_name["PagestreamService"].full_name
_OPTIONS = [
    # gRPC would otherwise share a port with another server, without a word.
    ("grpc.so_reuseport", 0),
    ("grpc.keepalive_time_ms", 30_000),
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
]


def check_address(address: str, insecure: bool) -> None:
    """Fail now, not after the model has loaded."""
    if address.startswith("unix:"):
        return
    host, _, port = address.rpartition(":")
    if not host or not port.isdecimal() or int(port) > 65535:
        raise StartupError(f"cannot listen on {address!r}; give --listen as HOST:PORT")
    try:
        found = socket.getaddrinfo(host.strip("[]"), int(port), type=socket.SOCK_STREAM)
        if not insecure and not all(ipaddress.ip_address(f[4][0]).is_loopback for f in found):
            raise StartupError(
                f"anyone who can reach {address} could read every document; "
                "listen on 127.0.0.1, or pass --insecure if the network is trusted"
            )
        socket.create_server(found[0][4], family=found[0][0]).close()
    except OSError as error:
        cause = (error.strerror or "").partition(" (")[0]
        raise StartupError(f"cannot listen on {address} ({cause}); change --listen") from error


class Listener:
    def __init__(self, servicer: Servicer, address: str) -> None:
        self._server = grpc.aio.server(options=_OPTIONS)
        self._health = health.aio.HealthServicer()
        service_pb2_grpc.add_PagestreamServiceServicer_to_server(servicer, self._server)  # type: ignore[arg-type]
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        services = [SERVICE, health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(services, self._server)
        try:
            port = self._server.add_insecure_port(address)
        except RuntimeError as error:
            raise StartupError(f"cannot listen on {address}; change --listen") from error
        is_socket = address.startswith("unix:")
        self.address = address if is_socket else f"{address.rpartition(':')[0]}:{port}"

    async def start(self) -> None:
        await self.set_healthy(True)
        await self._server.start()

    async def set_healthy(self, healthy: bool) -> None:
        answer = health_pb2.HealthCheckResponse
        for service in ("", SERVICE):
            await self._health.set(service, answer.SERVING if healthy else answer.NOT_SERVING)

    async def report_draining(self) -> None:
        """Unhealthy from now on."""
        await self._health.enter_graceful_shutdown()

    async def stop(self, grace: float) -> None:
        await self._server.stop(grace)
