"""A request that gets an explanation in place of an answer."""

from http import HTTPStatus


class RefusalError(Exception):
    """A request that the page refuses, with a message for the person who made it."""

    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status
