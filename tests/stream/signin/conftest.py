"""A real OpenID provider, and two workers behind its sign-in."""

import pytest

from deploy.servers import Client, OpenIdProvider, free_port
from tests.stream.signin.company import PEOPLE


@pytest.fixture(scope="module")
def page_url():
    return f"http://127.0.0.1:{free_port()}"


@pytest.fixture(scope="module")
def provider(tmp_path_factory, page_url):
    clients = {
        "page": Client([f"{page_url}/signed-in"]),
        "program": Client(audience="cases"),
        "brief": Client(audience="cases", token_seconds=1),
        "payroll": Client(audience="payroll"),
    }
    with OpenIdProvider(tmp_path_factory.mktemp("provider"), clients, PEOPLE) as server:
        yield server
