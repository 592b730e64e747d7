"""The `sparsecast` command: a thin shell over the library.

These modules reach the library through `import sparsecast as sc`, which loads nothing until a name is used,
and import NumPy inside functions. That keeps `--help` quick.
"""

import re
import sys
import warnings
from typing import Annotated

import typer

import sparsecast as sc

from . import demo, planning, reproduce, signals, theory

app = typer.Typer(
    name="sparsecast",
    help="Compressed sensing: predict the error, plan the measurements, solve with a certificate.",
    epilog="Start with 'sparsecast demo'. Every command takes --json, and its --help shows examples.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for _command in (
    theory.predict, planning.plan, planning.measure, signals.solve, signals.recover, theory.simulate,
    reproduce.reproduce, demo.demo,
):  # fmt: skip
    app.command()(_command)

_ARGUMENT = re.compile(r"(?<![\w/.:'-])(noise_var|snr_db|detector_var|target_nmse_db|l1_ratio)(?![\w/.:'])")


def _show_version(asked: bool) -> None:
    if asked:
        print(sc.__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version)
    ] = False,
) -> None:
    warnings.showwarning = lambda message, *_, **__: print(f"warning: {message}", file=sys.stderr)


def main(arguments: list[str] | None = None) -> None:
    """Exits with 0 for success, 2 for bad input and 1 for any other failure."""
    try:
        app(arguments, prog_name="sparsecast")
    except (ValueError, TypeError, OSError, MemoryError, ImportError, RuntimeError) as error:
        is_mistake = isinstance(error, ValueError | TypeError | FileNotFoundError | PermissionError)
        message = _ARGUMENT.sub(lambda name: "--" + name[0].replace("_", "-"), str(error) or repr(error))
        print(f"error: {message}", file=sys.stderr)
        sys.exit(2 if is_mistake else 1)
