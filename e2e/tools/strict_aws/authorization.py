"""Has the emulator check what AWS checks: Lambda's actions and resources, policy variables, and resources' tags."""

import json
import re
from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

from .operations import flat, lambda_operation

ACTIONS = {"Invoke": "InvokeFunction"}
"""Every other operation that is in use has the action of its own name."""
UNSCOPED = ("ListLayerVersions", "ListEventSourceMappings", "CreateEventSourceMapping")


def resource(name: str, params: dict[str, str], body: bytes, prefix: str, guess: str) -> str:
    if name in UNSCOPED:
        return "*"
    if name == "CreateFunction":
        return f"{prefix}:function:{json.loads(body)['FunctionName']}"
    qualifier = params.get("Qualifier") or params.get("VersionNumber")
    return f"{guess}:{qualifier}" if qualifier else guess


def install() -> None:
    # The emulator must not be imported before its settings are made.
    install_lambda_actions()
    install_variables()
    install_resource_tags()


def install_variables() -> None:
    """A resource with a variable that has no value matches nothing."""
    from ministack.core import iam_evaluator

    first_match = iam_evaluator._first_match

    def expand(statement: Any, context: Any) -> Any:
        def value(variable: re.Match[str]) -> str:
            return str(iam_evaluator._resolve_condition_key(variable[1], context) or "\0")

        return replace(statement, resources=[re.sub(r"\$\{([^}]+)\}", value, it) for it in statement.resources])

    def first_match_expanded(context: Any, statements: list[Any], effect: str) -> Any:
        return first_match(context, [expand(statement, context) for statement in statements], effect)

    iam_evaluator._first_match = first_match_expanded


def install_resource_tags() -> None:
    """A version or an alias has the tags of its function, and a stack has its own."""
    from ministack.services import cloudformation, tagging

    known_tags = tagging.resource_tags

    def tags_of(arn: str) -> Any:
        if stack := re.fullmatch(r"arn:[^:]+:cloudformation:[^:]*:[^:]*:stack/([^/]+)/.*", arn):
            return {tag["Key"]: tag["Value"] for tag in cloudformation._stacks.get(stack[1], {}).get("Tags", [])}
        return known_tags(re.sub(r"(:function:[^:]+):[^:]+$", r"\1", arn))

    tagging.resource_tags = tags_of


def install_lambda_actions() -> None:
    from ministack.core import iam_actions

    guess_action, guess_resource = iam_actions.extract_iam_action, iam_actions.extract_resource_arn

    def operation(service: str, method: str, path: str, query: Any) -> tuple[str, dict[str, str]] | None:
        params = flat(urlencode(query, doseq=True).encode())
        return lambda_operation(method, path, params) if service == "lambda" else None

    def action_of(service: str, method: str, path: str, headers: Any, body: bytes, query: Any) -> Any:
        if found := operation(service, method, path, query):
            return f"lambda:{ACTIONS.get(found[0], found[0])}"
        return guess_action(service, method, path, headers, body, query)

    def resource_of(
        service: str, method: str, path: str, headers: Any, body: bytes, query: Any, region: str, account: str
    ) -> Any:
        guess = guess_resource(service, method, path, headers, body, query, region, account)
        found = operation(service, method, path, query)
        return resource(*found, body, f"arn:aws:lambda:{region}:{account}", guess) if found else guess

    iam_actions.extract_iam_action, iam_actions.extract_resource_arn = action_of, resource_of
