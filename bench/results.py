"""The figures of one scenario in one placement of the cores, and their tables."""

import csv
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from scenarios import Cell

TITLES = {
    "tutti": "Tutti",
    "ucc": "UCC 1.8",
    "openmpi": "Open MPI",
    "mpich": "MPICH",
    "intel": "Intel MPI",
}


class Row(NamedTuple):
    cell: Cell
    ranks: int
    turns: int  # the fewest behind any of the times
    times: dict[str, float]  # microseconds, by contestant

    def speed(self, name: str = "tutti") -> float:
        """Relative to this cell's fastest peer."""
        return min(time for peer, time in self.times.items() if peer != "tutti") / self.times[name]


def summary(rows: list[Row]) -> str:
    worst = min(rows, key=Row.speed)
    over_ucc = geometric_mean(row.times["ucc"] / row.times["tutti"] for row in rows)
    return (
        f"Tutti is {geometric_mean(map(Row.speed, rows)):.2f}x as fast as each cell's fastest peer"
        f" and {over_ucc:.2f}x as fast as UCC, by geometric mean."
        f" Worst cell: {worst.speed():.2f}x ({worst.cell.panel}, {worst.cell.size} B)."
    )


def print_table(rows: list[Row]) -> None:
    print(f"{'microseconds':28}{'bytes':>9}", *(f"{name:>10}" for name in TITLES), " speed turns")
    for row in rows:
        times = (f"{row.times[n]:10.2f}" if n in row.times else " " * 10 for n in TITLES)
        print(f"{row.cell.panel:28}{row.cell.size:9}", *times, f"{row.speed():6.2f} {row.turns:5}")


def write_csv(path: Path, rows: list[Row]) -> None:
    with path.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        columns = [f"{name}_us" for name in TITLES]
        writer.writerow(["case", "ranks", "bytes", "turns", *columns, "speed_over_fastest_peer"])
        for row in rows:
            times = [f"{row.times[name]:.3f}" if name in row.times else "" for name in TITLES]
            speed = f"{row.speed():.3f}"
            writer.writerow([row.cell.panel, row.ranks, row.cell.size, row.turns, *times, speed])
