import click


@click.command("cache")
@click.argument("action", type=click.Choice(["size", "clear"]), default="size")
@click.option("--clear", is_flag=True, help="The same as `milrun cache clear`.")
def command(action: str, clear: bool) -> None:
    """Show the cache's size, or clear it.

    The cache holds distance matrices, the summaries of bags on disk, and the finished folds of unfinished
    runs. Clearing it loses no result. MILRUN_CACHE moves it.

    \b
    Examples:
      milrun cache
      milrun cache clear
    """
    from milrun.core.cache import Cache
    from milrun.core.resources import format_bytes
    from milrun.core.workspace import Workspace

    cache = Cache(Workspace().cache)
    files = cache.files()
    size = format_bytes(sum(stat.st_size for stat in files.values()))
    amount = f"{len(files):,} {'file' if len(files) == 1 else 'files'}, {size}"
    if clear or action == "clear":
        for file in files:
            file.unlink(missing_ok=True)
        click.echo(f"Cleared {cache.folder}: {amount}")
    else:
        click.echo(f"{cache.folder}: {amount}")
