"""`fairdiag serve`."""

import logging
import shlex
import signal
import socket
import threading
from contextlib import ExitStack
from types import FrameType
from typing import cast

import uvicorn

from app.api.connections import TimedConnection
from app.cli.deployment.supervisor import supervised_worker
from app.services.auth import keys
from app.services.training.queue import Queue
from app.settings import Settings, SetupError
from app.storage.database import Database
from app.storage.migrate import migrate

logger = logging.getLogger(__name__)


def run_server(settings: Settings, *, host: str, port: int, demo: bool, worker: bool) -> None:
    """Serves until SIGINT or SIGTERM, and then drains requests and stops the worker."""
    database, stop = Database(settings), threading.Event()
    admin_key = keys.admin_key(settings, embedded=database.embedded)
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(host, port))
        migrate(database)
        Queue(settings).prepare()
        signal.signal(signal.SIGTERM, lambda *_: stop.set())
        if worker:
            stack.enter_context(supervised_worker(stop))
        # Imported once the worker is on its way, because each of the two takes seconds to import torch.
        from app.api.factory import create_app
        from app.api.state import State
        from app.cli.deployment.demo import run_demo

        app = create_app(State(settings, database, admin_key, stop))
        signal.signal(signal.SIGINT, lambda *_: stop.set())  # uvicorn raises the signal again as it ends
        local = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
        url = f"http://{local}:{listener.getsockname()[1]}"
        key_file = shlex.quote(str(settings.home / keys.ADMIN_KEY_FILE))
        key_in_shell = "$FAIRDIAG_ADMIN_KEY" if settings.admin_key else f"$(cat {key_file})"
        logger.info("Serving on %s, with docs at %s/docs. The admin key is %s", url, url, key_in_shell)
        if demo:
            threading.Thread(target=run_demo, args=(url, admin_key, key_in_shell), daemon=True).start()
        config = uvicorn.Config(
            app,
            http=TimedConnection,
            ws="none",
            proxy_headers=False,  # nothing reads the client's address or scheme
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_keep_alive=settings.keep_alive_seconds,
            timeout_graceful_shutdown=20,
        )
        if not stop.is_set():
            _Server(config, stop, settings.stall_seconds).run([listener])
    logger.info("Stopped")


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, stop: threading.Event, stall_seconds: int) -> None:
        super().__init__(config)
        self._stop, self._stall_seconds = stop, stall_seconds

    async def on_tick(self, counter: int) -> bool:
        if counter % 10 == 0:  # uvicorn ticks ten times a second
            for connection in list(self.server_state.connections):
                cast(TimedConnection, connection).tick(self._stall_seconds)
        return await super().on_tick(counter)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self._stop.set()
        super().handle_exit(sig, frame)


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise SetupError(
            f"Cannot listen on {host}:{port} ({error.strerror}). Choose another --host or --port."
        ) from None
