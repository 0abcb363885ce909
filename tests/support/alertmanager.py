"""A real Alertmanager that notifies nobody, and what it holds."""

import json
from contextlib import closing
from http.client import HTTPConnection

from deploy.servers import Alertmanager


def alertmanager_in(folder):
    config = folder.with_suffix(".yml")
    config.write_text("route: {receiver: nobody}\nreceivers: [{name: nobody}]\n")
    return Alertmanager(folder, config)


def held(server):
    with closing(HTTPConnection(server.address, timeout=10)) as connection:
        connection.request("GET", "/api/v2/alerts")
        return json.load(connection.getresponse())
