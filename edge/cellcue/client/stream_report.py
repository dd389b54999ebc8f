"""What `cellcue stream` prints."""

import statistics
from collections import Counter
from collections.abc import Iterable
from typing import Any

from rich import progress
from rich.console import Console

from cellcue.core.wording import counted


def report_stream(results: Iterable[dict[str, Any]], frame_count: int) -> Counter[str]:
    """Print triggers and refusals as they come, then a summary. Return the count of each status."""
    statuses: Counter[str] = Counter()
    held_back: Counter[str] = Counter()
    reasons, latencies_ms, fired = set(), [], 0
    console = Console(stderr=True)
    columns = (*progress.Progress.get_default_columns(), progress.MofNCompleteColumn())
    with progress.Progress(
        *columns,
        console=console,
        disable=not console.is_terminal,
        redirect_stdout=Console().is_terminal,
    ) as bar:
        for result in bar.track(results, frame_count, description="Frames"):
            statuses[result["status"]] += 1
            held_back.update(trigger["reason"] for trigger in result["held_back"])
            fired += len(result["triggers"])
            for trigger in result["triggers"]:
                line = "{rule} in {position}, frame {seq}, at ({x_px:.1f}, {y_px:.1f})"
                print(f"Trigger {trigger['id']}: {line.format(**trigger)}", flush=True)
            if result["status"] == "ok":
                latencies_ms.append(result["latency_ms"])
            elif result["reason"] not in reasons:
                reasons.add(result["reason"])
                print("Frame {seq} of {position} was {status}: {reason}".format(**result))
    print(
        f"{counted(statuses.total(), 'frame')}: {_listed(statuses)}. {counted(fired, 'trigger')}."
    )
    if held_back:
        print(f"Held back: {_listed(held_back)}.")
    if latencies_ms:
        print(f"Median time in the daemon: {statistics.median(latencies_ms):.1f} ms a frame.")
    return statuses


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.most_common()) or "none"
