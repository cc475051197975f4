"""With --iam the emulator checks signatures, so a request made on a caller's behalf needs one of its own."""

from typing import Any
from urllib.parse import parse_qs

Scope = dict[str, Any]


def signature_of(scope: Scope, body: bytes) -> tuple[str, str] | None:
    """The signature that a request bears, and the one that it should. None where its key is unknown."""
    # The emulator must not be imported before its settings are made.
    from ministack.core import sigv4
    from ministack.core.iam_evaluator import resolve_credential

    headers = {name.decode(): value.decode() for name, value in scope["headers"]}
    given = sigv4.parse_header_signature(headers)
    if isinstance(given, tuple):
        return None
    credential = resolve_credential(given.access_key_id)
    if getattr(credential, "principal_type", "Root") == "Root":
        return None
    query = parse_qs(scope["query_string"].decode(), keep_blank_values=True)
    _, text = sigv4.header_signing_documents(given, scope["method"], scope["raw_path"].decode(), query, headers, body)
    secret = credential.secret_access_key
    return given.signature, sigv4.calculate_signature(secret, given.date_stamp, given.region, given.service, text)


def countersigned(original: Scope, original_body: bytes, derived: Scope, body: bytes) -> Scope:
    """Signs `derived` only if the original's signature is right, so a wrong one is still refused."""
    before, after = signature_of(original, original_body), signature_of(derived, body)
    if not (before and after and before[0] == before[1]):
        return derived
    old, new = after[0].encode(), after[1].encode()
    return derived | {"headers": [(name, value.replace(old, new)) for name, value in derived["headers"]]}
