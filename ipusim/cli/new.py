"""`ipusim new`"""

import re
import shlex
from pathlib import Path

import click

from ipusim.errors import UsageError

_TEMPLATE = Path(__file__).with_name("template")


@click.command("new")
@click.argument("folder", type=click.Path(path_type=Path))
def command(folder: Path) -> None:
    """Start a codelet in FOLDER, which must be new or empty.

    It adds one vector to another on six workers, and passes `ipusim check` as it is.
    """
    if folder.exists() and not (folder.is_dir() and _is_empty(folder)):
        raise UsageError(f"{folder} already exists, and is not an empty folder")
    name = re.sub(r"\W+", "_", folder.resolve().name, flags=re.ASCII).strip("_") or "kernel"
    folder.mkdir(parents=True, exist_ok=True)
    for template, path in (("kernel.S", f"{name}.S"), ("codelet.py", "codelet.py")):
        text = (_TEMPLATE / f"{template}.in").read_text(encoding="utf-8")
        with (folder / path).open("x", encoding="utf-8") as file:
            file.write(text.replace("@NAME@", name))
        click.echo(f"wrote {folder / path}")
    target = f"./{folder}" if str(folder).startswith("-") else str(folder)
    click.echo(f"next: {shlex.join(['ipusim', 'check', target])}")


def _is_empty(folder: Path) -> bool:
    """Hidden files, such as a repository's, do not count."""
    return all(path.name.startswith(".") for path in folder.iterdir())
