"""The results as a table and as a chart."""

from pathlib import Path

from measure import Outcome, Timing

HEADER = "| Workload | mapmill: seconds | Peak MB | Cores busy | Peers: seconds, and speed-up |\n|---|---|---|---|---|"


def figure(number: float, digits: int = 3) -> str:
    return f"{number:#.{digits}g}".rstrip(".") if number < 10 ** (digits - 1) else f"{number:.0f}"


def first_of_ours(outcome: Outcome) -> Timing:
    return next(iter(outcome.ours.values()))


def rows(outcome: Outcome) -> str:
    """The peak, the cores and the speed-ups are those of mapmill's first command."""
    first = first_of_ours(outcome)
    ours = ", ".join(f"{name} {figure(it.median)}" for name, it in outcome.ours.items())
    others = [
        f"{name} {figure(it.median)}, **{figure(it.median / first.median, 2)}x**"
        + (f" with {first.mb_seconds / it.mb_seconds:.0%} of its MB-seconds" if it.mb_seconds else "")
        for name, it in outcome.peers.items()
    ]
    others += [f"*{name} {figure(it.median)}*" for name, it in outcome.floors.items()]
    usage = f"{first.peak_bytes / 1e6:.0f} | {first.cores_busy:.2f}" if first.peak_bytes else "|"
    return f"| {outcome.name} | {ours} | {usage} | {'; '.join(others)} |"


def draw(outcomes: list[Outcome], path: Path) -> None:
    import matplotlib.pyplot as plt

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9})
    shown = [it for it in reversed(outcomes) if it.peers and "one core" not in it.peers]
    _, axes = plt.subplots(figsize=(8, 1.2 + 0.2 * len(shown)), layout="constrained")
    for label, is_hadoop, marker in [("Hadoop", True, "o"), ("the fastest other tool", False, "D")]:
        points = [
            (min(times) / first_of_ours(outcome).median, row)
            for row, outcome in enumerate(shown)
            if (times := [it.median for name, it in outcome.peers.items() if ("adoop" in name) == is_hadoop])
        ]
        axes.scatter([x for x, _ in points], [y for _, y in points], label=label, marker=marker, s=22, zorder=2)
    axes.set(xscale="log", xlabel="how many times as fast mapmill is", ylim=(-1, len(shown)))
    axes.set_yticks(range(len(shown)), [it.name for it in shown])
    ticks = [0.3, 1, 3, 10, 30, 100]
    axes.set_xticks(ticks, [f"{tick}x" for tick in ticks])
    axes.axvline(1, color="black", linewidth=0.8)
    axes.grid(color="0.9")
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
    plt.savefig(path, metadata={"Date": None, "Creator": None})
