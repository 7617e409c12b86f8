"""What serving behind a reverse proxy needs."""

from collections.abc import Iterable
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.settings import SetupError


class RootPath:
    """Serves under a prefix, whether or not the proxy strips it. uvicorn's own option needs it stripped."""

    def __init__(self, app: ASGIApp, prefix: str, paths: Iterable[str]) -> None:
        """A prefix that began as one of the application's `paths` does would leave it unclear which was meant."""
        if (first := prefix.split("/")[1]) in {path.split("/")[1] for path in paths}:
            raise SetupError(f"FAIRDIAG_ROOT_PATH cannot begin with /{first}, as a path of the API does.")
        self.app, self.prefix = app, prefix

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            scope["root_path"] = self.prefix
            if not scope["path"].startswith(f"{self.prefix}/"):
                scope["path"] = self.prefix + scope["path"]
                scope["raw_path"] = self.prefix.encode() + scope["raw_path"]
        await self.app(scope, receive, send)


class RelativeRedirects:
    """A redirect names no scheme or host. This process sees the proxy's own, which would take a client off TLS."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def sending(message: Message) -> None:
            if message.get("status") == 307:
                headers = MutableHeaders(scope=message)
                headers["location"] = urlsplit(headers["location"])._replace(scheme="", netloc="").geturl()
            await send(message)

        await self.app(scope, receive, sending)
