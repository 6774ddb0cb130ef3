import click


@click.command("init")
def command() -> None:
    """Copy the shipped configs into configs/, for editing.

    A file that is there already is left as it is.

    \b
    Example:
      milrun init && milrun sweep configs/citation.yaml
    """
    from milrun.core.workspace import Workspace, write_atomically
    from milrun.experiments.config.parsing import shipped_configs

    for shipped in shipped_configs().values():
        copy = Workspace().configs / shipped.name
        if copy.exists():
            click.echo(f"Kept {copy}")
        else:
            write_atomically(copy, shipped.read_bytes())
            click.echo(f"Wrote {copy}")
