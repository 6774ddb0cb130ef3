"""Quoting the words of a command that a message asks the user to type."""

import os
import re
import shlex


def shell_word(text: object) -> str:
    """Quote text so that this system's shell takes it for one argument."""
    if os.name != "nt":
        return shlex.quote(str(text))
    # cmd.exe knows only double quotes, and PowerShell reads them in the same way.
    is_plain = re.fullmatch(r"[\w./\\:+-]+", word := str(text))
    return word if is_plain else '"' + word.replace('"', '""') + '"'
