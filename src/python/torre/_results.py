"""What an evaluator returns."""

from __future__ import annotations

from functools import cached_property, lru_cache
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from . import _native


class Move(Protocol):
    """What is used of a python-chess move."""

    def uci(self) -> str: ...


@lru_cache(maxsize=1)
def _move_names() -> NDArray[np.str_]:
    return np.frombuffer(_native.move_names(), "S5").astype("U5")


class Results:
    """One row for each position, from the view of the side to move.

    Row i's legal moves and their probabilities are moves[offsets[i]:offsets[i + 1]] and the same part of probabilities.
    """

    def __init__(self, columns: dict[str, bytearray], has_wdl: bool, has_moves_left: bool) -> None:
        def floats(name: str) -> NDArray[np.float32]:
            return np.frombuffer(columns[name], np.float32)

        self.q: NDArray[np.float32] = floats("q")
        self.wdl: NDArray[np.float32] | None = floats("wdl").reshape(-1, 3) if has_wdl else None
        self.moves_left: NDArray[np.float32] | None = floats("moves_left") if has_moves_left else None
        self.probabilities: NDArray[np.float32] = floats("probabilities")
        self.offsets: NDArray[np.int64] = np.zeros(len(self.q) + 1, np.int64)
        np.cumsum(np.frombuffer(columns["move_counts"], np.uint16), dtype=np.int64, out=self.offsets[1:])
        self._move_codes = np.frombuffer(columns["moves"], np.uint16)
        self._best_codes = np.frombuffer(columns["best_moves"], np.uint16)

    def __len__(self) -> int:
        return len(self.q)

    def __repr__(self) -> str:
        return f"<torre.{type(self).__name__} of {len(self)} positions>"

    @cached_property
    def moves(self) -> NDArray[np.str_]:
        """The legal moves of all rows, in UCI notation."""
        return _move_names()[self._move_codes]

    @cached_property
    def best_moves(self) -> NDArray[np.str_]:
        """Each row's likeliest move; "0000" at mate and stalemate."""
        return _move_names()[self._best_codes]

    def policy(self, row: int) -> dict[str, float]:
        """The probability of each legal move, best first."""
        if not -len(self) <= row < len(self):
            raise IndexError(f"there is no row {row} among {len(self)} positions")
        first, end = self.offsets[row % len(self) :][:2]
        order = first + np.argsort(-self.probabilities[first:end], kind="stable")
        return dict(zip(_move_names()[self._move_codes[order]].tolist(), self.probabilities[order].tolist()))

    def probability(self, row: int, move: str | Move) -> float:
        """Raises KeyError unless the move is among those of policy(row)."""
        return self.policy(row)[move if isinstance(move, str) else move.uci()]


class FileResults(Results):
    """Results for some whole games, rows or lines of a file."""

    def __init__(
        self,
        columns: dict[str, bytearray],
        has_wdl: bool,
        has_moves_left: bool,
        kept_names: tuple[str, ...],
        kept_values: list[str | None],
        skipped: list[str],
    ) -> None:
        super().__init__(columns, has_wdl, has_moves_left)
        self.game: NDArray[np.int64] = np.frombuffer(columns["records"], np.int64)
        self.ply: NDArray[np.int32] = np.frombuffer(columns["plies"], np.int32)
        self.played_probability: NDArray[np.float32] = np.frombuffer(columns["played_probabilities"], np.float32)
        self.skipped = skipped
        self._played_codes = np.frombuffer(columns["played"], np.uint16)
        self._fens = columns["fens"]
        self._kept_names = kept_names
        self._kept_values = kept_values  # those of one game after another

    @cached_property
    def tags(self) -> dict[int, dict[str, str | None]]:
        """The values named in `keep`, by the number of the game and the name."""
        tags: dict[int, dict[str, str | None]] = {game: {} for game in np.unique(self.game).tolist()}
        for column, name in enumerate(self._kept_names):
            for values, value in zip(tags.values(), self._kept_values[column :: len(self._kept_names)], strict=True):
                values[name] = value
        return tags

    @cached_property
    def played(self) -> NDArray[np.str_]:
        """The move played, or the likeliest right answer of a puzzle or EPD record; "0000" if there is none."""
        return _move_names()[self._played_codes]

    @cached_property
    def fens(self) -> list[str]:
        return self._fens.decode().splitlines()
