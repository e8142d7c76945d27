"""Opens a gRPC port, with its TLS, keepalive, health checks and reflection."""

import ipaddress
import socket
from typing import TYPE_CHECKING

import grpc
from grpc_health.v1 import health_pb2_grpc
from grpc_health.v1.health import SERVICE_NAME as HEALTH
from grpc_reflection.v1alpha import reflection

from pagestream.v1 import service_pb2_grpc
from pagestream_server.api.event_loop import patient_threads
from pagestream_server.api.health import SERVICE, Health
from pagestream_server.api.servicer import Servicer
from pagestream_server.errors import StartupError

if TYPE_CHECKING:
    from pagestream_server.api.security.tls import Tls

_OPTIONS = [
    # gRPC would otherwise share a port with another server, without a word.
    ("grpc.so_reuseport", 0),
    ("grpc.keepalive_time_ms", 30_000),
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
]


def check_port(address: str, flag: str) -> bool:
    """Check that an address can be bound, and return whether other machines can reach it.

    It raises StartupError, so that a bad address fails now and not after the model has loaded.
    """
    host, _, port = address.rpartition(":")
    if not host or not port.isdecimal() or int(port) > 65535:
        raise StartupError(f"cannot listen on {address!r}; give {flag} as HOST:PORT")
    try:
        found = socket.getaddrinfo(host.strip("[]"), int(port), type=socket.SOCK_STREAM)
        with socket.socket(found[0][0]) as trial:
            trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            trial.bind(found[0][4])
    except OSError as error:
        raise StartupError(
            f"cannot listen on {address} ({error.strerror}); change {flag}"
        ) from error
    return not all(ipaddress.ip_address(f[4][0]).is_loopback for f in found)


class Listener:
    """Serves gRPC on one address. Without a servicer, it answers only health checks."""

    def __init__(
        self,
        address: str,
        health: Health,
        servicer: Servicer | None = None,
        tls: "Tls | None" = None,
    ) -> None:
        with patient_threads():
            self._server = grpc.aio.server(options=_OPTIONS)
        health_pb2_grpc.add_HealthServicer_to_server(health.servicer, self._server)
        services = [HEALTH, reflection.SERVICE_NAME]
        if servicer:
            service_pb2_grpc.add_PagestreamServiceServicer_to_server(servicer, self._server)  # type: ignore[arg-type]
            services.append(SERVICE)
        reflection.enable_server_reflection(services, self._server)
        try:
            if tls:
                port = self._server.add_secure_port(address, tls.credentials)
            else:
                port = self._server.add_insecure_port(address)
        except RuntimeError as error:
            flag = "--listen" if servicer else "--health-listen"
            raise StartupError(f"cannot listen on {address}; change {flag}") from error
        is_socket = address.startswith("unix:")
        self.address = address if is_socket else f"{address.rpartition(':')[0]}:{port}"

    async def start(self) -> None:
        """Begin to accept calls."""
        await self._server.start()

    async def stop(self, grace: float) -> None:
        """Refuse new calls, and cancel those that are still running after `grace` seconds."""
        await self._server.stop(grace)
