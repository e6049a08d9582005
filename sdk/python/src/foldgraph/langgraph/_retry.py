"""A node's retry policies. The engine counts the attempts and waits, and the worker judges each error."""

import math
from collections.abc import Sequence
from typing import Any

from langgraph.types import RetryPolicy

Policies = RetryPolicy | Sequence[RetryPolicy] | None


def retry_option(given: Policies) -> dict[str, Any] | None:
    """The node's `retry`. Its wait is the shortest of any policy, and `retry_after` lengthens that."""
    policies = _listed(given)
    if not policies:
        return None
    shortest = min(min(policy.initial_interval, policy.max_interval) for policy in policies)
    wait = f"{max(1, math.ceil(shortest * 1000))}ms"
    return {"attempts": max(1, *(policy.max_attempts for policy in policies)), "backoff": wait, "max_backoff": wait}


def retry_after(given: Policies, error: Exception, attempt: int) -> float | None:
    """The seconds to wait before another attempt, or None if there is to be none."""
    policies = _listed(given)
    policy = next((policy for policy in policies if _matches(policy, error)), None)
    if policy is None:
        return None
    if policy.max_attempts <= attempt and any(other.max_attempts > policy.max_attempts for other in policies):
        return None
    try:
        return min(policy.max_interval, policy.initial_interval * policy.backoff_factor ** (attempt - 1))
    except OverflowError:
        return policy.max_interval


def _listed(given: Policies) -> Sequence[RetryPolicy]:
    return [given] if isinstance(given, RetryPolicy) else given or []


def _matches(policy: RetryPolicy, error: Exception) -> bool:
    if isinstance(policy.retry_on, Sequence):
        return isinstance(error, tuple(policy.retry_on))
    if isinstance(policy.retry_on, type):
        return isinstance(error, policy.retry_on)
    return bool(policy.retry_on(error))
