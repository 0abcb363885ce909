"""Pseudonyms, however a record is read. tests/stream/erasure searches the stores for names."""

import json
import tomllib
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from forecase.config.settings import LogOptions, SourceOptions
from forecase.errors import ForecaseError
from forecase.events.decoder import EventDecoder
from forecase.events.event import encode_event
from forecase.events.pseudonyms import Pseudonyms, key_id_among
from forecase.logs import read_log
from forecase.simulation import simulate
from tests.support.commands import export, refusal, succeed

KEY, OTHER_KEY = "0123456789abcdef", "another key, long enough"
ROW = {"case_id": "7", "activity": "Open", "timestamp": "2026-03-02T09:00:00Z"}


def test_a_pseudonym_is_what_openssl_gives():
    # printf %s 'Zoë Müller' | openssl dgst -sha256 -hmac 0123456789abcdef, and the same for ''
    assert Pseudonyms(KEY).of("Zoë Müller") == "p-496dc93f-8ec22107546e02ce5d76f9c7"


@given(st.text(st.characters(categories=["L", "N", "P"]), max_size=9), st.sampled_from(["", " "]))
def test_a_row_and_a_message_give_one_pseudonym_which_is_not_replaced_again(name, padding):
    record, options = ROW | {"resource": name + padding}, LogOptions(pseudonym_key=KEY)
    decode = EventDecoder(options).decode
    (row,) = read_log(pd.DataFrame([record]), options, ["resource"]).events()
    message = decode(json.dumps(record | {"attributes": {"resource": name}}).encode())
    mapped = EventDecoder(SourceOptions(("resource=by",), pseudonym_key=KEY)).decode(
        json.dumps(ROW | {"by": name}).encode()
    )
    expected = Pseudonyms(KEY).of(name)
    assert bool(name) == expected.startswith("p-") == (expected != Pseudonyms(OTHER_KEY).of(name))
    assert row.resource == message.resource == mapped.resource == expected
    assert (row.attributes or {}).get("resource", "") == message.attributes["resource"] == expected
    assert decode(encode_event(row)).resource == expected


def test_names_beside_pseudonyms_are_refused():
    pseudonyms = Pseudonyms(KEY)
    assert key_id_among(["", pseudonyms.of("Ann")]) == pseudonyms.key_id
    assert (key_id_among(["Ann"]), key_id_among([""])) == ("", None)
    with pytest.raises(ForecaseError, match="FORECASE_PSEUDONYM_KEY"):
        key_id_among([pseudonyms.of("Ann"), "Bob"])


def test_init_writes_no_key_and_keeps_no_assignees_name_beside_pseudonyms(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    events = [replace(each, attributes={"assignee": each.resource}) for each in simulate(30)]
    proposed = succeed("init", export(Path("log.csv"), events), FORECASE_PSEUDONYM_KEY=KEY).stdout
    assert KEY not in proposed
    assert '# assignee = "assignee"' in proposed
    assert "assignee" not in tomllib.loads(proposed).get("attribute", [])


def test_a_model_is_used_only_with_its_own_key(registry, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log, own = export(Path("log.csv"), simulate(30)), ["--registry", "own"]
    assert "trained on resources' names" in refusal("predict", log, FORECASE_PSEUDONYM_KEY=KEY)
    assert "at least 16" in refusal("inspect", log, FORECASE_PSEUDONYM_KEY="short")

    succeed("train", log, *own, FORECASE_PSEUDONYM_KEY=KEY)
    succeed("predict", log, *own, FORECASE_PSEUDONYM_KEY=KEY)
    commands = ["predict", log], ["sync", log], ["retrain", log], ["archive", "--to=a"], ["receive"]
    for command in commands:
        assert "no key is given" in refusal(*command, *own)
        assert "another key" in refusal(*command, *own, FORECASE_PSEUDONYM_KEY=OTHER_KEY)
