"""Takes the most frequent call straight to its endpoint.

FastAPI's middleware, routing and dependencies cost more than scoring a learner does. The route stays in the
application, which documents it and answers its other methods.
"""

from typing import Any

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import BaseModel, ValidationError
from starlette.types import Receive, Scope, Send

from app.api.bodies import BoundedRequest
from app.api.guard import admit, scopes_of
from app.api.problems import HANDLED, answer_error


class ShortCut:
    def __init__(self, app: FastAPI, route: APIRoute, body: type[BaseModel]) -> None:
        """The route is a POST whose endpoint takes the request and a `body`, and gives a response."""
        self.app, self.route, self.body, self.wanted = app, route, body, scopes_of(route)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST" or scope["path"] != scope["root_path"] + self.route.path:
            await self.app(scope, receive, send)
            return
        scope["app"], scope["route"] = self.app, self.route
        request = BoundedRequest(scope, receive)
        try:
            response = await self._answer(request)
        except Exception as error:
            await (await answer_error(request, error))(scope, receive, send)
            if not isinstance(error, HANDLED):
                raise  # for the server to log
        else:
            await response(scope, receive, send)

    async def _answer(self, request: BoundedRequest) -> Any:
        try:
            await admit(request, self.wanted)
            return await self.route.endpoint(request, self._validated(await request.json()))
        finally:
            request.end_turn()

    def _validated(self, body: object) -> BaseModel:
        try:
            return self.body.model_validate(body)
        except ValidationError as error:
            raise RequestValidationError([one | {"loc": ("body", *one["loc"])} for one in error.errors()]) from None
