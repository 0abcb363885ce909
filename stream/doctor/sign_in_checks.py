"""The doctor's check of who can use a worker's HTTP port."""

from collections.abc import Collection

from forecase.config.settings import WorkerOptions
from forecase.config.sign_in import SignInOptions
from forecase.stream.doctor.findings import Note
from forecase.stream.signin.access import NO_CASES_SHOWN, check_settings, hides_cases
from forecase.stream.signin.browser import CALLBACK
from forecase.stream.signin.provider import Provider


def check_sign_in(worker: WorkerOptions, options: SignInOptions, labels: Collection[str]) -> str:
    check_settings(worker, options, labels)
    if hides_cases(worker, options):
        return Note(NO_CASES_SHOWN)
    if not options.is_on:
        return f"none: whoever reaches {worker.http} sees every case"
    text, notes = "by --api-token alone", []
    if options.oidc_issuer:
        metadata, _ = Provider(options, redirect_uri := worker.page_url + CALLBACK).discover()
        text = f"at {metadata.issuer}, which must allow the redirect URI {redirect_uri}"
        if not options.allow_claim and not options.label_claim:
            notes.append("Everyone whom it signs in sees every case. Give --allow-claim.")
    if not options.metrics_token:
        notes.append("/metrics needs sign-in too. Give Prometheus a --metrics-token.")
    return Note(" ".join([f"{text}.", *notes])) if notes else text
