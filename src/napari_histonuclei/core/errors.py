"""The errors that are meant for users."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class HistonucleiError(Exception):
    """Something that the user can put right. The message names the file and the cause."""


class Cancelled(Exception):
    """The user stopped the work."""


def cause_of(error: OSError) -> str:
    """In the same words on every system."""
    return os.strerror(error.errno) if error.errno else str(error)


def describe(error: Exception) -> str:
    """What to tell the user. A fault of ours also goes to the log, with its traceback."""
    if isinstance(error, HistonucleiError):
        return str(error)
    if isinstance(error, MemoryError):
        return "This computer ran out of memory. Try a smaller region."
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {cause_of(error)}."
    logging.getLogger("napari_histonuclei").error("unexpected fault", exc_info=error)
    return f"Something went wrong ({type(error).__name__}: {error})."


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Turn whatever goes wrong while a file is parsed into an error that names the file.

    Decoders raise nearly every built-in exception on damaged bytes, so none is singled out.
    """
    try:
        if path.stat().st_size == 0 and path.is_file():
            raise HistonucleiError("the file is empty.")
        yield
    except HistonucleiError as error:
        raise HistonucleiError(f"{path}: {error}") from error
    except MemoryError as error:
        raise HistonucleiError(f"{path}: too large for this computer's memory.") from error
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise HistonucleiError(f"{path}: {cause_of(error)}.") from error
    except Exception as error:
        raise HistonucleiError(
            f"{path}: not readable as {kind}; it may be damaged or cut off ({error})."
        ) from error
