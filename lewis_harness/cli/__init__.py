"""The `lewis` command."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence

import click

from lewis_env.checks import InputError
from lewis_harness.cli import playing, reading
from lewis_harness.cli.arguments import with_option_name
from lewis_harness.cli.output import remark


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        """In the order given, not that of the alphabet."""
        return list(self.commands)


app = _Commands(
    help="Learning in Lewis signaling games.",
    commands=[
        *(playing.compare, playing.run, reading.agents, reading.theory, playing.paper),
        *(playing.sweep, reading.report, reading.replay, playing.evolve),
    ],
    context_settings={
        "help_option_names": ["-h", "--help"],
        "token_normalize_func": lambda token: token.lower().replace("_", "-"),
    },
)
click.version_option(package_name="lewis-env")(app)


def main(arguments: Sequence[str] | None = None) -> None:
    """Exits with 2 for bad input, 1 if a learner or the disk fails, and 130 after Ctrl-C."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # tables hold θ and ±
    gc.set_threshold(50_000)  # collecting during the imports costs a tenth of a short command
    atexit.register(gc.freeze)
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())  # for specs such as my_module:MyAgent
    try:
        sys.exit(app(arguments, prog_name="lewis", standalone_mode=False) or 0)
    except click.Abort as abort:
        if isinstance(abort.__cause__, EOFError):  # a learner's, which Click takes for the user's
            raise abort.__cause__ from None
        sys.exit(130)
    except click.UsageError as error:  # left to Click, a long line would break inside a word
        error.show(message := io.StringIO())
        remark(message.getvalue().rstrip())
        sys.exit(2)
    except InputError as error:
        remark(f"Error: {with_option_name(str(error))}")
        sys.exit(2)
    except OSError as error:
        remark(f"Error: {error}")
        sys.exit(1)
