"""The way in to every keyed route: its scopes, which it declares as a dependency, and the bounds on its body."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any, cast

from fastapi import APIRouter, Depends, Request, Response
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException

from app.api.bodies import BoundedRequest
from app.api.state import state_of
from app.problems import ForbiddenError, ProblemError
from app.services.auth.principal import Principal, Scope


class Needs:
    """A dependency that gives the request's principal, who has at least one of some scopes."""

    def __init__(self, *scopes: Scope) -> None:
        self.scopes, self.named = scopes, " or ".join(f"`{scope}`" for scope in scopes)

    async def __call__(self, request: Request) -> Principal:
        return cast(Principal, request.user)

    async def admit(self, request: Request) -> None:
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        principal = await state_of(request).keyring.admit(secret.strip() if scheme.lower() == "bearer" else "")
        request.scope["user"] = principal
        if principal.scopes.isdisjoint(self.scopes):
            raise ForbiddenError(f"This call needs a key with scope {self.named}.")


MayDiagnose = Annotated[Principal, Depends(Needs("diagnose"))]
MayLog = Annotated[Principal, Depends(Needs("log", "train"))]
MayTest = Annotated[Principal, Depends(Needs("sessions"))]
MayTrain = Annotated[Principal, Depends(Needs("train"))]
MayMonitor = Annotated[Principal, Depends(Needs("monitor"))]
Admin = Annotated[Principal, Depends(Needs("admin"))]


class GuardedRoute(APIRoute):
    """It cannot be made without a `Needs`. That admits a request before its body is read, which FastAPI does first."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.description = f"{self.description}\n\nScope: {self.needs.named}.".strip()
        self.openapi_extra = {
            "security": [{"key": [scope]} for scope in self.needs.scopes],
            **(self.openapi_extra or {}),
        }

    @property
    def needs(self) -> Needs:
        found = [one.call for one in self.dependant.dependencies if isinstance(one.call, Needs)]
        if len(found) != 1:
            raise TypeError(f"Route {self.path} declares no scope, or two. Give it one, as `principal: MayTrain`.")
        return found[0]

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle, needs, takes_json = super().get_route_handler(), self.needs, self.body_field is not None

        async def guarded(request: Request) -> Response:
            await needs.admit(request)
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
