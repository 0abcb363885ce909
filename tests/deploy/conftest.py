"""Two workers that have had a few days of tickets, and a Prometheus that scrapes them."""

import json
import urllib.parse
import urllib.request
from dataclasses import dataclass

import pytest
import yaml
from msgspec.structs import replace

from deploy.servers import Prometheus
from forecase.simulation import simulate
from tests.deploy.compose import ROOT
from tests.support.deployment import Deployment, wait_until


@dataclass
class Scraped:
    process: str
    events: list
    workers: list
    prometheus: Prometheus

    def ask(self, path, **parameters):
        url = f"{self.prometheus.url}/api/v1/{path}?{urllib.parse.urlencode(parameters)}"
        with urllib.request.urlopen(url, timeout=30) as response:
            return json.load(response)["data"]

    def values(self, query):
        """Wait for the right answer: a scrape that is late leaves a worker out for a second."""
        return [float(each["value"][1]) for each in self.ask("query", query=query)["result"]]


def _configuration(workers):
    """The shipped one, with addresses in place of Docker's DNS, and quicker."""
    folder = ROOT / "deploy/prometheus"
    settings = yaml.safe_load((folder / "prometheus.yml").read_text())
    settings["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    settings["rule_files"] = [str(folder / each) for each in settings["rule_files"]]
    (job,) = settings["scrape_configs"]
    del job["dns_sd_configs"]
    job["static_configs"] = [{"targets": [each.url.removeprefix("http://") for each in workers]}]
    return yaml.safe_dump(settings)


@pytest.fixture(scope="module")
def scraped(kafka, redis, _first_registry, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scraped")
    events = simulate(300, seed=1, pace=1.5, finish=False)
    # The events' clock reaches the last event's time once two cases in a row have it.
    events.append(replace(events[-1], case_id="T-last"))
    with Deployment(kafka.address, redis.url, _first_registry.folder, folder) as live:
        workers = live.serve_pair("--clock", "events")
        (folder / "prometheus.yml").write_text(_configuration(workers))
        with Prometheus(folder / "prometheus", folder / "prometheus.yml") as prometheus:
            scraped = Scraped(live.process, events, workers, prometheus)
            # Rates need a scrape from before the events.
            wait_until(lambda: scraped.values("forecase_partitions") == [2, 2])
            live.send(events[:500])
            # A label's counters appear with its first result, and so need a scrape of their own.
            wait_until(lambda: scraped.values("sum(forecase_events_total)") == [500])
            live.send([*events[500:-2], *[b"not an event"] * 50])
            live.send(events[-2:], partition=0)
            wait_until(lambda: scraped.values("sum(forecase_events_total)") == [len(events)])
            wait_until(lambda: scraped.values("sum(forecase_rejections_total)") == [50])
            yield scraped
