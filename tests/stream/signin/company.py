"""The accounts at the provider, and ways to ask as one of them."""

import requests

from tests.support.deployment import PATIENCE_SECONDS

PEOPLE = {
    "network": {"groups": ["desk"], "teams": ["Network"]},
    "both": {"groups": ["desk"], "teams": ["Network", "Accounts"]},
    "lead": {"groups": ["desk", "leads"]},
    "teamless": {"groups": ["desk"]},
    "outsider": {"groups": ["sales", "leads"], "teams": ["Network"]},
}
API_TOKEN, METRICS_TOKEN = "api-" + "a" * 24, "metrics-" + "m" * 24


def access_token(provider, person, client="program"):
    form = {"grant_type": "password", "username": person, "password": person}
    login = client, provider.clients[client].secret
    form["scope"] = "openid profile"
    answer = requests.post(provider.token_url, form, auth=login, timeout=PATIENCE_SECONDS)
    return answer.json()["access_token"]


def ask(url, token=None, method="GET", headers=None, **how):
    headers = (headers or {}) | ({"Authorization": f"Bearer {token}"} if token else {})
    how = {"allow_redirects": False, "timeout": PATIENCE_SECONDS} | how
    return requests.request(method, url, headers=headers, **how)


def enter_password(tab, person):
    tab.fill("input[name=user]", person)
    tab.fill("input[name=password]", person)
    tab.press("input[name=password]", "Enter")
