"""Goes when `explain` imports from `outputs`."""

from milrun.cli.outputs import require_writable as require_writable
