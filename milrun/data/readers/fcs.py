"""Cytometry's FCS files: one sample, with a row for each cell and a column for each channel."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from milrun.data.limits import check_shape
from milrun.data.readers.frames import from_frames
from milrun.data.readers.libraries import import_extra, parsing
from milrun.data.readers.single_bags import require_other_bags
from milrun.data.tables.columns import assign_roles
from milrun.data.tables.instances import Columns, InstanceTable, Request, listed

_CLOCK = re.compile(r"time([\W_].*|\d*|stamp)|hdr-t", re.IGNORECASE)


def read_fcs(path: Path, request: Request) -> InstanceTable:
    """Values are on the linear scale that the file's keywords give, with no compensation or transform."""
    flowio = import_extra("flowio", request)
    if request.spec.label is None:
        require_other_bags("an .fcs file", request)
    with parsing("an FCS file", request):
        try:
            header = flowio.FlowData(str(path), only_text=True)
        except flowio.exceptions.MultipleDataSetsError as error:
            raise request.error("it holds several samples. Export each as an .fcs file.") from error
        check_shape(header.event_count, header.channel_count, request)
        events = flowio.FlowData(str(path)).as_array() if header.event_count else np.empty((0, 0))
        if len(events) != header.event_count:
            raise ValueError(f"{len(events):,} events, where its header says {header.event_count:,}")
    channels = [name.strip() for name in header.pnn_labels]
    kept = [k for k, channel in enumerate(channels) if not _CLOCK.fullmatch(channel)]
    if clocks := [f"'{channel}'" for channel in channels if _CLOCK.fullmatch(channel)]:
        request.note(f"Left out, as the time at which each cell was measured: {listed(clocks)}.")
    names = _names(channels, header.pns_labels)
    request = _with_channels_renamed(request, dict(zip(channels, names, strict=True)))
    columns = assign_roles(Columns(tuple(names[k] for k in kept)), request)
    frames = [pd.DataFrame(events[:, kept], index=range(1, len(events) + 1))] if len(events) else []
    table = from_frames("FCS", frames, columns, request)
    table.texts.setdefault("bag", [path.stem] * len(table.values))
    return table


def _names(channels: list[str], markers: list[Any]) -> list[str]:
    """The marker, such as CD3, where there is one: two runs may measure it in different channels."""
    markers = [str(marker or "").strip() for marker in markers]
    uses = Counter([*markers, *channels])
    return [m if m and uses[m] == 1 else channel for channel, m in zip(channels, markers, strict=True)]


def _with_channels_renamed(request: Request, names: dict[str, str]) -> Request:
    """--drop takes a channel's own name too, and a time channel is gone already."""
    given = (part.strip() for column in request.spec.drop for part in str(column).split(","))
    drop = tuple(names.get(column, column) for column in given if not _CLOCK.fullmatch(column))
    return replace(request, spec=replace(request.spec, drop=drop))
