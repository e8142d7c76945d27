"""Puts the server together, and takes it apart in order."""

import asyncio
import logging
import shutil
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from sqlalchemy import URL

from pagestream_page.inputs import Limits
from pagestream_server.api.health import Health
from pagestream_server.api.info import server_info
from pagestream_server.api.inspection import Inspector
from pagestream_server.api.library import LibraryService
from pagestream_server.api.listener import Listener, check_port
from pagestream_server.api.put import Putter
from pagestream_server.api.security.access import Access
from pagestream_server.api.service import SessionService
from pagestream_server.api.servicer import Servicer
from pagestream_server.api.uploads import Uploads
from pagestream_server.errors import StartupError, StoreError
from pagestream_server.idling import is_attended
from pagestream_server.library.catalog import Catalog
from pagestream_server.library.listing import Lister
from pagestream_server.metrics import Metrics
from pagestream_server.monitor import EngineMonitor, StoreMonitor
from pagestream_server.pipeline.engine import Pipeline
from pagestream_server.scheduler.backend import Backend, ManagedEngine
from pagestream_server.scheduler.backends import Backends
from pagestream_server.scheduler.dispatcher import Dispatcher
from pagestream_server.scheduler.image_buffer import ImageBuffer
from pagestream_server.scheduler.lease import Lease
from pagestream_server.scheduler.leases import LeaseManager
from pagestream_server.scheduler.page_buffer import PageBuffer
from pagestream_server.scheduler.pipeline_buffer import PipelineBuffer
from pagestream_server.scheduler.runners.page_runner import PageRunner
from pagestream_server.scheduler.runners.runner import Runner
from pagestream_server.scheduler.runners.window_runner import WindowRunner
from pagestream_server.scheduler.second_reader import SecondReader
from pagestream_server.sessions.inputs import InputFiles
from pagestream_server.sessions.retention import Retention, postpone_overdue
from pagestream_server.settings import MIB, Settings
from pagestream_server.store.blobs import Blobs
from pagestream_server.store.data_dir import DataDir
from pagestream_server.store.database import Database
from pagestream_server.store.secrets import Vault
from pagestream_server.store.tail_cache import TailCache
from pagestream_server.streams.fields import Extractor
from pagestream_server.streams.images import Images
from pagestream_server.streams.notifier import Notifier
from pagestream_server.streams.readers import Readers
from pagestream_server.workers.jobs import Jobs
from pagestream_server.workers.pool import Pool
from pagestream_server.workers.process import Worker

if TYPE_CHECKING:
    from pagestream_server.api.security.tls import Tls

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.2
_ADOPT_SECONDS = 0.5
_SWEEP_SECONDS = 2.0
_RELOAD_SECONDS = 1.0
_MONITOR_SECONDS = 2.0
_STOP_SECONDS = 2.0

# A background job, and the seconds between two of its runs.
Chore = tuple[float, Callable[[], Awaitable[None]]]


@dataclass(frozen=True)
class Server:
    """Holds the parts of a server that is running."""

    listener: Listener
    health: Health
    metrics: Metrics
    data: DataDir
    database: Database
    blobs: Blobs
    jobs: Jobs
    backends: Backends
    leases: LeaseManager
    dispatcher: Dispatcher
    retention: Retention
    notifier: Notifier

    @property
    def backend(self) -> Backend:
        """The default engine's, on a server that starts that at once."""
        backend = self.backends.peek()
        assert backend is not None
        return backend

    async def report_engine(self, alive: bool) -> None:
        """Follow the engine's deaths and restarts in the probes and the metrics."""
        if not alive:
            self.metrics.engine_deaths.inc()
        self.backend.report_outage("" if alive else "the engine is restarting")
        await self.health.set_warm(alive)

    async def drain(self, seconds: float) -> None:
        """Stop reading, and leave every session ready for another server."""
        await self.health.report_draining()
        await self.dispatcher.drain(seconds)


async def _every(seconds: float, chore: Callable[[], Awaitable[None]]) -> None:
    failing = False
    while True:
        try:
            await chore()
            failing = False
        except StoreError as error:
            if not failing:
                log.warning("%s", error)
            failing = True
        except Exception:
            log.exception("a background job failed")
        await asyncio.sleep(seconds)


def _check_exposure(settings: Settings) -> None:
    address = settings.listen
    if address.startswith("unix:") or not check_port(address, "--listen"):
        return
    if not (settings.tokens_file or settings.client_ca or settings.insecure):
        raise StartupError(
            f"anyone who can reach {address} could read every document; listen on 127.0.0.1, "
            "give --tokens-file, or pass --insecure if the network is trusted"
        )
    if settings.tokens_file and not settings.server_cert:
        log.warning("without --server-cert, tokens and documents reach %s unencrypted", address)


async def _open_side_ports(
    stack: AsyncExitStack, settings: Settings, health: Health, metrics: Metrics
) -> None:
    """They answer from the start, so a model that is loading can be told from a dead server."""
    await health.set_live(False)
    await health.set_warm(False)
    metrics.ready.set_function(lambda: health.ready)
    if settings.health_listen:
        check_port(settings.health_listen, "--health-listen")
        probes = Listener(settings.health_listen, health)
        await probes.start()
        stack.push_async_callback(probes.stop, 0)
        log.info("health checks on %s", probes.address)
    if settings.metrics_listen:
        check_port(settings.metrics_listen, "--metrics-listen")
        log.info("metrics on %s", stack.enter_context(metrics.served(settings.metrics_listen)))


def _credentials(settings: Settings, metrics: Metrics) -> tuple[Access, "Tls | None"]:
    tls = None
    if settings.server_cert and settings.server_key:
        # Its libraries are slow to import, and a command's own server never needs them.
        from pagestream_server.api.security.tls import Tls

        tls = Tls(settings.server_cert, settings.server_key, settings.client_ca)
    access = Access(settings.tokens_file, tls)
    for files in (access.file, tls.files if tls else None):
        if files:
            metrics.stale_credentials.labels(files.kind).set_function(files.is_stale)
    return access, tls


def _chores(server: Server, settings: Settings) -> list[Chore]:
    dispatcher, metrics = server.dispatcher, server.metrics
    chores: list[Chore] = [
        (_POLL_SECONDS, partial(server.notifier.poll, server.database)),
        (_ADOPT_SECONDS, dispatcher.adopt),
        (settings.lease / 5, dispatcher.renew),
        (_SWEEP_SECONDS, server.retention.sweep),
        (_SWEEP_SECONDS, server.database.keep_reserve),
    ]
    if server.database.is_shared:
        chores.append((settings.lease / 3, partial(server.leases.advertise, server.backends.names)))
    if settings.health_listen or settings.metrics_listen:
        engine = server.backend.engine
        monitor = EngineMonitor(engine, server.health, metrics, settings.engine_timeout)
        chores.append((_MONITOR_SECONDS, monitor.poll))
    if settings.metrics_listen:
        metrics.active_sessions.set_function(lambda: dispatcher.active)
        store = StoreMonitor(metrics)
        chores.append(
            (_MONITOR_SECONDS, partial(store.poll_database, server.database, server.backends))
        )
        chores.append((_MONITOR_SECONDS, partial(store.poll_blobs, server.blobs)))
    return chores


@asynccontextmanager
async def serving(
    settings: Settings,
    default: ManagedEngine | None,
    workers: Sequence[Worker],
    others: Mapping[str, ManagedEngine | None],
) -> AsyncIterator[Server]:
    """Serve until the block ends. All that can fail quickly does so before the engine starts.

    The caller closes the `workers`. The `others` start on their first use. Among the engines, None
    stands for the pipeline, which every server has at least as its second reader.
    """
    health, metrics, notifier = Health(), Metrics(), Notifier()
    access, tls = _credentials(settings, metrics)
    async with AsyncExitStack() as stack:
        # First, so that --listen is found taken if it names one of these.
        await _open_side_ports(stack, settings, health, metrics)
        _check_exposure(settings)
        data = DataDir(settings.data_dir)
        stack.callback(data.close)
        url = settings.database or URL.create("sqlite", database=str(data.database))
        database = Database(url, settings.lease, is_shared=bool(settings.database))
        stack.callback(database.close)
        blobs = Blobs(settings.blobs or str(data.blobs))
        vault = Vault(settings.secret_file, None if settings.database else data.root / "secret")
        limits = Limits(settings.max_page_pixels, settings.render_timeout)
        jobs = Jobs(Pool(workers, settings.render_lanes), limits, settings.orientation_model)
        pipeline = Pipeline(jobs, settings.pipeline)
        engine = default or pipeline
        stack.push_async_callback(engine.close)
        starting = asyncio.create_task(jobs.start())
        stack.callback(starting.cancel)
        if not settings.lazy_default:
            await engine.start()
        await starting
        try:
            await postpone_overdue(database)
        except StoreError as error:
            raise StartupError(str(error)) from error

        shared = (settings.shm_mib or 0) * MIB or shutil.disk_usage(data.tails).free
        # The windows that are being read come before a cache.
        cached = min(settings.tail_cache_mib * MIB, shared // 2)
        tails = TailCache(data.tails, cached, blobs)
        # A library's settings are one command's, and must not reach the sessions of others.
        limit_for_stored = None if settings.library else settings.max_ttl
        retention = Retention(database, blobs, tails, notifier.notify, limit_for_stored)
        new_files = partial(InputFiles, blobs, vault, data.scratch)
        readers = Readers(database, notifier, jobs, new_files)

        new_backend = partial(
            Backend, tails=tails, retries=settings.retries, memory=shared - cached
        )
        name = settings.lazy_default or engine.info.name
        engines = {name: engine} | {
            other: e or pipeline for other, e in others.items() if other != name
        }
        hidden = {} if "pipeline" in engines else {"pipeline": pipeline}
        backends = Backends(engines | hidden, hidden, new_backend, metrics)
        if not settings.lazy_default:
            backends.take_started(name)
        stack.push_async_callback(backends.close)
        second = SecondReader(backends, pipeline, settings.second_reader)

        def new_buffer(backend: Backend, lease: Lease) -> PageBuffer:
            if backend.engine is pipeline:
                return PipelineBuffer(pipeline, new_files(), settings.cache, backend, lease)
            return ImageBuffer(jobs, second, new_files(), settings.cache, backend, lease)

        def new_runner(backend: Backend, lease: Lease, draining: asyncio.Event) -> Runner:
            by_page = lease.session.guest or lease.options.is_by_page(backend.info)
            runner = PageRunner if by_page else WindowRunner
            return runner(backend, new_buffer, metrics, lease, draining)

        leases = LeaseManager(database, notifier, metrics, data.owner, settings.lease)

        def is_wanted(key: str) -> bool:
            return notifier.is_followed(key) or is_attended(data.root)

        # In a library, what was left unread may be for another model, or no longer wanted.
        adopts = is_wanted if settings.library else None
        dispatcher = Dispatcher(
            backends, leases, new_runner, retention, settings.max_active_sessions, adopts
        )

        sessions = SessionService(
            database, blobs, notifier, dispatcher, retention, backends, settings
        )
        uploads, inspector = Uploads(data.scratch), Inspector(jobs, vault, settings)
        describe = partial(server_info, backends, dispatcher, settings)
        putter, images = Putter(sessions, uploads, inspector), Images(database, jobs, new_files)
        extractor = Extractor(readers, settings)
        catalog = Catalog(readers, extractor)
        stack.callback(catalog.close)
        servicer = Servicer(
            sessions,
            LibraryService(sessions, readers, Lister(database, catalog, lambda: backends.roster)),
            readers,
            extractor,
            uploads,
            inspector,
            putter,
            images,
            access,
            metrics,
            describe,
        )
        listener = Listener(settings.listen, health, servicer, tls)
        await health.set_live(True)
        await health.set_warm(True)
        await listener.start()
        stack.push_async_callback(listener.stop, _STOP_SECONDS)
        stack.callback(notifier.close)

        server = Server(
            listener,
            health,
            metrics,
            data,
            database,
            blobs,
            jobs,
            backends,
            leases,
            dispatcher,
            retention,
            notifier,
        )
        chores = [
            *_chores(server, settings),
            (_SWEEP_SECONDS, uploads.sweep),
            (_SWEEP_SECONDS, images.sweep),
            (_SWEEP_SECONDS, catalog.catch_up),
        ]
        chores += [(_RELOAD_SECONDS, files.refresh) for files in (access, tls) if files]
        for seconds, chore in chores:
            stack.callback(asyncio.create_task(_every(seconds, chore)).cancel)
        stack.push_async_callback(server.drain, 0)
        yield server
