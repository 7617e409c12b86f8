"""What every keyed route does before its body is read: check the key, and bound the body."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException

from app.api.bodies import BoundedRequest
from app.api.state import state_of
from app.problems import ForbiddenError, ProblemError
from app.services.auth.principal import Scope, caller


def needs(*scopes: Scope, **extra: Any) -> dict[str, Any]:
    """A route's `openapi_extra`: any one of `scopes` opens it. The guard enforces what is documented here."""
    return {"security": [{"key": [scope]} for scope in scopes], **extra}


def scopes_of(route: APIRoute) -> list[Scope]:
    return [requirement["key"][0] for requirement in (route.openapi_extra or {})["security"]]


async def admit(request: Request, wanted: list[Scope]) -> None:
    """Makes the holder of the request's key the caller, if they have any of the scopes."""
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    holder = await state_of(request).admit(secret.strip() if scheme.lower() == "bearer" else "")
    request.scope["fairdiag.key_id"] = holder.key_id
    if holder.scopes.isdisjoint(wanted):
        raise ForbiddenError(f"This call needs a key with scope `{'` or `'.join(wanted)}`.")
    caller.set(holder)


class GuardedRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        wanted = scopes_of(self)
        takes_json = self.body_field is not None

        async def guarded(request: Request) -> Response:
            await admit(request, wanted)
            scope = request.scope
            if takes_json:
                # It is JSON whatever the client calls it, and `curl -d` calls it a form. No cookie grants access.
                scope["headers"] = [header for header in scope["headers"] if header[0] != b"content-type"]
            bounded = BoundedRequest(scope, request.receive)
            if not takes_json:
                bounded.limit = state_of(request).settings.max_upload_bytes
            try:
                return await handle(bounded)
            except HTTPException as error:
                # FastAPI wraps whatever is raised while it reads a body.
                raise error.__cause__ if isinstance(error.__cause__, ProblemError) else error from None
            finally:
                bounded.end_turn()

        return guarded


def keyed_router(tag: str) -> APIRouter:
    return APIRouter(route_class=GuardedRoute, tags=[tag], strict_content_type=False)
