"""A request that gets an explanation in place of an answer."""

from http import HTTPStatus


class RefusalError(Exception):
    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status
