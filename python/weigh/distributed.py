"""Shares one quantization out over a Ray cluster, which schedules the parts and retries them."""

import os
import re
import time
import warnings
from typing import Any, Unpack

import weigh
from weigh._call import as_output, warn
from weigh.options import Names, Source, WriteOptions
from weigh.results import Quantization

try:
    import ray
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        'weigh.distributed needs Ray. Install weigh with its extra: pip install ".[ray]"'
    ) from error


def quantize(
    source: Source,
    to: Names | None = None,
    output: Source = ".",
    *,
    parts: int | None = None,
    threads: int | None = None,
    retries: int = 3,
    force: bool = False,
    **options: Unpack[WriteOptions],
) -> Quantization:
    """Writes the bytes that `weigh.quantize` would, as `parts` tasks of `threads` CPUs each.

    Call `ray.init` first. `output` and any local input must be at the same path on every node. By default
    each node gets one part, with as many threads as the smallest node has CPUs. A part whose worker dies, or
    that loses its connection, is tried `retries` more times, and resumes where it stopped.
    """
    if not ray.is_initialized():
        raise weigh.UsageError(
            "Ray is not connected. Start your cluster with RAY_AUTH_MODE=token, since it otherwise runs "
            "code for anyone who can reach it, and join it with ray.init(address=...) under the same "
            "setting. On one machine, call weigh.quantize, which needs no Ray."
        )
    started = time.monotonic()
    cpus = [int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]]
    cpus = [count for count in cpus if count > 0] or [1]  # a cluster that scales up may have none yet
    parts = len(cpus) if parts is None else parts
    threads = min(cpus) if threads is None else threads
    request: dict[str, Any] = {"source": source, "to": to, "threads": threads, **options}
    # A worker has a current folder of its own. Joining keeps a final slash, which means a folder.
    request["output"] = os.path.join(os.getcwd(), as_output(output))
    for name in ("source", "imatrix", "lora", "recipe", "original"):
        if request.get(name) and os.path.exists(os.fspath(request[name]).partition(":")[0]):
            request[name] = os.path.join(os.getcwd(), request[name])

    if parts < 1:
        raise weigh.UsageError(f"parts is {parts}. Give at least 1.")

    # The dry run refuses a bad request once, before any part starts.
    plan = _run_quietly(request | {"part": "1/1", "dry_run": True})
    # A branch may move meanwhile. A part refuses a web address that names one.
    if plan["revision"] and not os.fspath(source).startswith(("http://", "https://")):
        request |= {"source": _without_revision(os.fspath(source)), "revision": plan["revision"]}
    taken = [path for planned in plan["outputs"] for path in planned["files"] if os.path.lexists(path)]
    if taken and not force:
        raise weigh.InputError(
            f"{taken[0]} already exists. Pass force=True to replace it, or choose another output."
        )

    # A retry must be able to replace what the try before it finished.
    task = ray.remote(num_cpus=threads, max_retries=retries, retry_exceptions=[weigh.InputError])(
        _run_quietly
    )
    running = [task.remote(request | {"part": f"{k + 1}/{parts}", "force": True}) for k in range(parts)]
    try:
        reports = ray.get(running)
    except BaseException:
        for part in running:
            ray.cancel(part)
        raise
    result = _combine(plan, reports)
    result["seconds"] = time.monotonic() - started
    warn(result["warnings"], 1)
    return result


def _without_revision(name: str) -> str:
    # In an hf:// address a path may follow it.
    revision = r"@(refs/(pr|convert)/)?[^/:]+" if name.startswith("hf://") else r"@[^:]+"
    return re.sub(revision, "", name, count=1)


def _run_quietly(request: dict[str, Any]) -> Quantization:
    with warnings.catch_warnings(action="ignore", category=weigh.WeighWarning):
        return weigh.quantize(**request)


def _combine(plan: Quantization, reports: list[Quantization]) -> Quantization:
    if any(report["revision"] != plan["revision"] for report in reports):
        raise weigh.InputError(
            f"{plan['source']} changed midway. Name a commit, and run again with force=True."
        )
    for output in plan["outputs"]:
        del output["tensors"]
        if missing := [path for path in output["files"] if not os.path.exists(path)]:
            raise weigh.InputError(
                f"{missing[0]} cannot be seen here. Put the output on storage that every node shares."
            )
    sizes = [sum(output["bytes"] for output in report["outputs"]) for report in reports]
    result = plan.copy()
    del result["metadata"]
    result["dry_run"], result["part"] = False, None
    result["resumed_share"] = sum(
        r["resumed_share"] * size for r, size in zip(reports, sizes, strict=True)
    ) / sum(sizes)
    result["transfer"] = {
        "requests": sum(report["transfer"]["requests"] for report in reports),
        "bytes": sum(report["transfer"]["bytes"] for report in reports),
    }
    result["warnings"] = list(dict.fromkeys(text for report in reports for text in report["warnings"]))
    return result
