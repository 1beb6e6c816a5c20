"""The evaluator, over the compiled module."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, Protocol

from . import _native
from ._results import FileResults, Move, Results

_log = logging.getLogger("torre")


class Board(Protocol):
    """What is used of a python-chess board."""

    @property
    def chess960(self) -> bool: ...
    @property
    def move_stack(self) -> Sequence[Move]: ...
    def root(self) -> Any: ...


def _line_of(board: Board, row: int) -> str:
    if not hasattr(board, "move_stack"):
        raise TypeError(f"position {row}: expected a FEN or a python-chess board, not {type(board).__name__}")
    if (variant := getattr(board, "uci_variant", "chess")) != "chess":
        raise _native.Error(f"position {row}: the variant {variant} is neither chess nor Chess960")
    # By default python-chess drops an en passant square that allows no capture, yet it tells the previous move.
    return " ".join([board.root().fen(en_passant="fen"), "moves", *(move.uci() for move in board.move_stack)])


class Evaluator:
    """A network on a GPU or the CPU. Threads may share one. It pickles by its settings, and so reads its file again."""

    def __init__(
        self,
        weights: str | os.PathLike[str],
        *,
        backend: str = "auto",
        backend_options: str = "",
        history_fill: Literal["fen_only", "always", "no"] = "fen_only",
        temperature: float = 1.0,
        threads: int = 0,
    ) -> None:
        """The settings are those of `torre eval`. With threads=0, a call uses one for each core, up to 16."""
        self._settings = {
            "weights": os.path.abspath(weights),
            "backend": backend,
            "backend_options": backend_options,
            "history_fill": history_fill,
            "temperature": temperature,
            "threads": threads,
        }
        self._handle, self.backend, self.device, self.has_wdl, self.has_moves_left = _native.open_evaluator(
            os.fsencode(weights), backend, backend_options, history_fill, temperature, threads
        )
        self.notices: list[str] = []
        self._log_notices(logging.INFO)

    def __getstate__(self) -> dict[str, Any]:
        return self._settings

    def __setstate__(self, settings: dict[str, Any]) -> None:
        Evaluator.__init__(self, **settings)

    def __repr__(self) -> str:
        return f"<torre.Evaluator of {self._settings['weights']}: {self.backend} on {self.device}>"

    def evaluate(self, positions: str | Board | Iterable[str | Board], *, chess960: bool = False) -> Results:
        """Evaluate FENs, lines such as "startpos moves e2e4", or python-chess boards with their history.

        Castling is written as the king taking its rook under `chess960`, and for boards that have that attribute set.
        """
        given: list[Any] = (
            list(positions) if isinstance(positions, Iterable) and not isinstance(positions, str) else [positions]
        )
        king_takes_rook = bytearray([bool(chess960)]) * len(given)
        if set(map(type, given)) != {str}:  # far quicker than the loop, which a million FENs would notice
            for row, position in enumerate(given):
                if not isinstance(position, str):
                    given[row] = _line_of(position, row)
                    king_takes_rook[row] |= position.chess960
        columns = _native.evaluate(self._handle, tuple(given), bytes(king_takes_rook))
        self._log_notices(logging.WARNING)
        return Results(columns, self.has_wdl, self.has_moves_left)

    def evaluate_file(
        self,
        path: str | os.PathLike[str],
        *,
        batch_size: int = 65536,
        keep: str | Iterable[str] = (),
        shard: tuple[int, int] = (0, 1),
        strict: bool = False,
        chess960: bool = False,
    ) -> Iterator[FileResults]:
        """Stream a PGN, CSV or EPD file, plain or compressed, in batches of about `batch_size` positions.

        `keep` names the tags, columns or opcodes to return. `shard` (i, n) takes one of n parts. A bad record is logged
        and skipped, or under `strict` raises Error.
        """
        names = (keep,) if isinstance(keep, str) else tuple(keep)
        file = _native.open_file(os.fsencode(path), names, *shard, chess960)
        return self._batches(file, batch_size, names, strict)

    def _batches(
        self, file: _native._FileHandle, size: int, names: tuple[str, ...], strict: bool
    ) -> Iterator[FileResults]:
        while batch := _native.evaluate_next(self._handle, file, size):
            self._log_notices(logging.WARNING)
            columns, kept, skipped = batch
            for problem in skipped:
                if strict:
                    raise _native.Error(problem)
                _log.warning("%s", problem)
            yield FileResults(columns, self.has_wdl, self.has_moves_left, names, kept, skipped)

    def _log_notices(self, level: int) -> None:
        for notice in _native.take_notices(self._handle):
            self.notices.append(notice)
            _log.log(level, "%s", notice)
