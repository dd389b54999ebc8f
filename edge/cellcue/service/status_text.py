"""A daemon's status, for a person at a terminal."""

import datetime
from typing import Any


def describe_status(status: dict[str, Any]) -> str:
    frames, triggers, latency_ms = status["frames"], status["triggers"], status["latency_ms"]
    outcomes = ", ".join(f"{count} {name}" for name, count in triggers["outcomes"].items())
    flaws = ", ".join(f"{count} {name}" for name, count in status.get("flaws", {}).items())
    age_s = status["last_frame_age_s"]
    rows = [
        ("State", ("armed" if status["armed"] else "DISARMED") + ", dry run" * status["dry_run"]),
        (
            "Up for",
            f"{_span(status['uptime_s'])} (cellcue {status['version']}, pid {status['pid']})",
        ),
        ("Bundle", f"{status['bundle']['name']} ({status['bundle']['sha256'][:12]})"),
        ("Rules", ", ".join(status["rules"]) or "none"),
        ("Controller", describe_link(status)),
        ("Frames", ", ".join(f"{count} {name}" for name, count in frames.items())),
        ("Bad frames", flaws or None),
        ("Last frame", "none yet" if age_s is None else f"{_span(age_s)} ago"),
        *((f"Last {name}", reason) for name, reason in status["last_reasons"].items()),
        ("Positions", status["positions"]),
        ("Following", ", ".join(map(_followed_cell, status.get("followed", ()))) or None),
        ("Diameter", status["diameter_px"] and f"{status['diameter_px']} px"),
        ("Latency", latency_ms and "median {median:.1f} ms, p99 {p99:.1f} ms".format(**latency_ms)),
        ("Fired", f"{triggers['fired']} ({outcomes})" if outcomes else triggers["fired"]),
        ("Held back", triggers["held_back"]),
        ("State folder", status["state_dir"]),
        ("Recording", status["recording"]),
        *(("PROBLEM", problem) for problem in status["problems"]),
    ]
    return "\n".join(f"{name:<14}{value}" for name, value in rows if value is not None)


def describe_link(status: dict[str, Any]) -> str:
    if not (link := status["link"]):
        return "none (dry run)" if status["dry_run"] else "none (results only)"
    if not link["connected"]:
        return f"NOT CONNECTED: {link['problem']}"
    return f"{'busy' if link['busy'] else 'connected'} ({link['dialect']} on {link['port']})"


def _followed_cell(cell: dict[str, Any]) -> str:
    return f"track {cell['track']} of {cell['origin']}" + " (out of sight)" * (not cell["seen"])


def _span(seconds: float) -> str:
    return str(datetime.timedelta(seconds=round(seconds)))
