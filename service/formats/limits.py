"""Refusing data that would take too much room, before the room is spent."""

from model_core.errors import TooLarge

MAX_COLUMNS = 100_000  # of a table; a matrix or a vector may be wider


def require_within(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise TooLarge(
            f"The data is larger than the limit of {max_bytes:,} bytes, counted after "
            "decompression. Send fewer rows at a time, or raise the limit.",
            "body_too_large",
        )


def require_few_columns(n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise TooLarge(
            f"The table has {n_columns:,} columns; the limit is {MAX_COLUMNS:,}. "
            "Send wide data as X, or as one array-valued column.",
            "too_many_columns",
        )


def require_mostly_present(n_cells: int, n_present: int, remedy: str) -> None:
    """Refuse data that is small only because it leaves out nearly every cell."""
    if n_cells > 10_000_000 + 50 * n_present:
        raise TooLarge(
            f"The data gives {n_present:,} values for a table of {n_cells:,} cells. {remedy}",
            "too_sparse",
        )
