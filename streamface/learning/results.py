"""An experiment's figures over its splits: as a table, as JSON and as plots."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from streamface.matching.tuning import equal_error_rate, ranks, roc

FALSE_ACCEPTS = np.geomspace(1e-3, 1, 40)
RANKS = np.arange(1, 11)


@dataclass(frozen=True)
class Trial:
    """One split's (probes, people) distances, for one table's row and column. `verifying` ones may differ."""

    table: str
    method: str
    condition: str
    distances: np.ndarray
    truth: np.ndarray
    verifying: np.ndarray | None = None


def _interval(values: list[float]) -> dict[str, Any]:
    """The mean, and Student's 95% interval for it.

    Splits share people, so it shows the split's luck, not the data set's.
    """
    half = float(stats.t.ppf(0.975, len(values) - 1) * stats.sem(values))
    return {"mean": float(np.mean(values)), "plus_minus": half, "splits": values}


class Results:
    def __init__(self) -> None:
        self._cells: dict[tuple[str, str, str], list[tuple[np.ndarray, float, np.ndarray]]] = {}

    def add(self, trial: Trial) -> None:
        verifying = trial.distances if trial.verifying is None else trial.verifying
        cmc = (ranks(trial.distances, trial.truth)[:, None] <= RANKS).mean(0)
        false_accepts, true_accepts = roc(verifying, trial.truth)
        curve = np.append(0, true_accepts)[np.searchsorted(false_accepts, FALSE_ACCEPTS, "right")]
        self._cells.setdefault((trial.table, trial.method, trial.condition), []).append(
            (100 * cmc, 100 * equal_error_rate(verifying, trial.truth), 100 * curve)
        )

    def rows(self) -> list[dict[str, Any]]:
        """All figures in percent."""
        return [
            {
                "table": table,
                "method": method,
                "condition": condition,
                "rank1": _interval([float(cmc[0]) for cmc, _, _ in splits]),
                "equal_error_rate": _interval([rate for _, rate, _ in splits]),
                "cmc": np.mean([cmc for cmc, _, _ in splits], 0).tolist(),
                "roc": {
                    "false_accepts": (100 * FALSE_ACCEPTS).tolist(),
                    "true_accepts": np.mean([curve for *_, curve in splits], 0).tolist(),
                },
            }
            for (table, method, condition), splits in self._cells.items()
        ]

    def _axes(self) -> list[list[str]]:
        return [list(dict.fromkeys(names)) for names in zip(*self._cells, strict=True)]

    def _by_cell(self) -> dict[tuple[str, str, str], dict[str, Any]]:
        return dict(zip(self._cells, self.rows(), strict=True))

    def markdown(self, key: str, title: str) -> str:
        (tables, methods, conditions), cells, lines = self._axes(), self._by_cell(), []
        for table in tables:
            rows = [[f"{title}, {table}", *conditions]]
            rows += [
                [
                    method,
                    *("{mean:.1f} ± {plus_minus:.1f}".format(**cells[table, method, each][key]) for each in conditions),
                ]
                for method in methods
            ]
            widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
            rows.insert(1, ["-" * width for width in widths])
            lines += ["| " + " | ".join(map(str.ljust, row, widths, strict=True)) + " |" for row in rows] + [""]
        return "\n".join(lines)

    def plot(self, kind: str, path: Path) -> None:
        """`kind` is `cmc`, `roc` or `rank1`. The first two show the first and the last condition."""
        (tables, methods, conditions), cells = self._axes(), self._by_cell()
        shown = [""] if kind == "rank1" else list(dict.fromkeys([conditions[0], conditions[-1]]))
        figure = Figure((4.2 * len(tables) + 2.6, 3.4 * len(shown)), layout="constrained")
        for condition, row in zip(shown, figure.subplots(len(shown), len(tables), squeeze=False), strict=True):
            for table, axes in zip(tables, row, strict=True):
                for index, method in enumerate(methods):
                    style: dict[str, Any] = {"label": method, "linestyle": "--" if index >= 5 else "-"}
                    if kind == "rank1":
                        axes.plot(
                            conditions,
                            [cells[table, method, each]["rank1"]["mean"] for each in conditions],
                            marker=".",
                            **style,
                        )
                    elif kind == "cmc":
                        axes.plot(RANKS, cells[table, method, condition]["cmc"], **style)
                    else:
                        axes.semilogx(*cells[table, method, condition]["roc"].values(), **style)
                x, y = {
                    "rank1": ("", "Rank-1, %"),
                    "cmc": ("Rank", "Identified, %"),
                    "roc": ("False claims accepted, %", "True claims accepted, %"),
                }[kind]
                axes.set(title=f"{table}, {condition}".strip(", "), xlabel=x, ylabel=y)
                axes.grid(alpha=0.3)
        figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
        figure.savefig(path, dpi=110, format="png")
