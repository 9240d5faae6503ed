"""Reads and checks TF_CONFIG, which tells a process its place among the workers."""

import json
import os
import re

from keras_llda.common.errors import InputError

_ROLES = ("chief", "worker")
_EXAMPLE = (
    '{"cluster": {"worker": ["host1:2222", "host2:2222"]}, "task": {"type": "worker", "index": 0}}'
)


def count_tasks() -> int:
    """Returns the number of processes in TF_CONFIG's cluster, or 0 if it describes none."""
    text = os.environ.get("TF_CONFIG", "").strip()
    try:
        config = json.loads(text or "{}")
    except json.JSONDecodeError as error:
        raise malformed(f"be JSON ({error})") from None
    if not isinstance(config, dict) or not isinstance(config.get("cluster", {}), dict):
        raise malformed("map 'cluster' to the addresses of each role")
    cluster, task = config.get("cluster"), config.get("task")
    if not cluster:
        return 0

    role, index = (task.get("type"), task.get("index")) if isinstance(task, dict) else (None, None)
    for name in (*cluster, role):
        if name is not None and name not in _ROLES:
            raise InputError(
                "TF_CONFIG may hold the roles 'chief' and 'worker' only: every process trains, "
                f"with no parameter server or evaluator. Received: {name!r}"
            )
    if not all(isinstance(tasks, list) and tasks for tasks in cluster.values()):
        raise malformed("list at least one address for each role")
    addresses = [address for tasks in cluster.values() for address in tasks]
    if not all(map(_is_address, addresses)) or len(set(addresses)) < len(addresses):
        raise malformed("give each process its own address, as host:port")
    if len(cluster.get("chief", ())) > 1:
        raise malformed("have at most one chief")
    if role not in cluster or str(index) not in map(str, range(len(cluster[role]))):
        raise malformed("have a 'task' whose type and index name one of the cluster's addresses")
    return len(addresses)


def will_be_chief(strategy: str) -> bool:
    """Says what `is_chief` will under the strategy of that name, without TensorFlow."""
    if strategy not in ("auto", "multi-worker") or count_tasks() < 2:
        return True
    config = json.loads(os.environ["TF_CONFIG"])
    first_role = "chief" if "chief" in config["cluster"] else "worker"
    return config["task"]["type"] == first_role and int(config["task"]["index"]) == 0


def _is_address(address: object) -> bool:
    match = re.fullmatch(r"\S+:([0-9]{1,5})", address) if isinstance(address, str) else None
    return match is not None and 0 < int(match[1]) < 2**16


def malformed(rule: str) -> InputError:
    received = os.environ.get("TF_CONFIG") or "nothing"
    return InputError(f"TF_CONFIG must {rule}, as in {_EXAMPLE}. Received: {received}")
