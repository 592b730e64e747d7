"""The `sparsecast` command: a thin shell over the library.

These modules reach the library through `import sparsecast as sc`, which loads nothing until a name is used,
and import NumPy inside functions. That keeps `--help` quick.
"""

import io
import re
import sys
import warnings
from pathlib import PurePath
from typing import Annotated

import typer

import sparsecast as sc

from . import demo, mri, planning, report, reproduce, signals, theory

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
    theory.predict, planning.plan, planning.measure, signals.solve, signals.recover, mri.mri,
    theory.simulate, reproduce.reproduce, demo.demo,
):  # fmt: skip
    app.command()(_command)

_ARGUMENT = (
    r"(?<![\w/.:'-])(noise_var|snr_db|detector_var|target_nmse_db|l1_ratio|sample_weight|max_seconds|"
    r"coil_axis|slice_axis)\b"
)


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
    warnings.showwarning = lambda message, *_, **__: report.note(f"warning: {message}")


def _in_the_commands_terms(error: Exception, arguments: list[str]) -> str:
    """The library's argument names become options. What the user typed, or has in a file, is left alone."""
    message = str(error) or repr(error)
    if isinstance(error, OSError | sc.files.FileError):
        return message
    typed = (PurePath(argument.split("=", 1)[-1]).name for argument in arguments)
    kept = "".join(f"{re.escape(name)}|" for name in typed if "_" in name)
    return re.sub(
        kept + _ARGUMENT, lambda own: f"--{own[1].replace('_', '-')}" if own[1] else own[0], message
    )


def main(arguments: list[str] | None = None) -> None:
    """Exits with 0 for success, 2 for bad input and 1 for any other failure."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as stderr does: Windows' code pages have no λ
    try:
        app(arguments, prog_name="sparsecast")
    except (ValueError, TypeError, OSError, MemoryError, ImportError, RuntimeError) as error:
        is_mistake = isinstance(error, ValueError | TypeError | FileNotFoundError | PermissionError)
        report.note(
            f"error: {_in_the_commands_terms(error, sys.argv[1:] if arguments is None else arguments)}"
        )
        sys.exit(2 if is_mistake else 1)
