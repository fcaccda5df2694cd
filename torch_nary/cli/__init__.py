"""The ``torch-nary`` command."""

import io
import os
import sys

from torch_nary.cli.commands import app
from torch_nary.errors import DivergenceError, InputError, printable


def main() -> None:
    """Runs a command. A user's mistake ends it with a message and no traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if int(os.environ.get("RANK", 0)) and "LOCAL_RANK" in os.environ:
        sys.stdout = io.StringIO()  # Under torchrun, the first process speaks for all.
    try:
        app(prog_name="torch-nary")
    except (InputError, DivergenceError, OSError) as error:
        sys.exit("\n".join(map(printable, f"Error: {error}".split("\n"))))
