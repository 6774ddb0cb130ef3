"""Cytometry's FCS files, versions 2.0 to 3.2: one sample, with a row for each event.

FlowIO parses the keywords. The events are decoded here, as it misreads several layouts that are standard.
"""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import Floats
from milrun.data.read.limits import check_shape
from milrun.data.read.reading import Reading, listed, quoted
from milrun.data.read.table import RawColumn, RawTable

Keywords = Mapping[str, str]  # In lower case, and without their $.

_CLOCK = re.compile(r"time([\W_].*|\d*|stamp)|hdr-t|t[lm]sw", re.IGNORECASE)
_PULSE = re.compile(r"[-_ ][AHW]$")  # A pulse's area, height or width.
_COMPENSATED = re.compile(r"(fj)?comp[-_ ].*|<.*>", re.IGNORECASE)  # As FlowJo names exported channels.
_AGAIN = "Export it again as FCS 3.1, from the cytometer's software or FlowJo."
_RAW_INTENSITY = 1000  # Transformed values stay far below this.


def read_fcs(path: Path, reading: Reading) -> RawTable:
    """Read the events, on the linear scale that the file's keywords give."""
    flowio = reading.library("flowio")
    with reading.parsing("an FCS file"):
        try:
            file = flowio.FlowData(str(path), only_text=True, ignore_offset_discrepancy=True)
        except flowio.exceptions.MultipleDataSetsError as error:
            raise reading.error("it holds several samples. Export each as an .fcs file.") from error
        if not file.event_count:
            raise reading.no_instances("it has no events.")
        check_shape(file.event_count, file.channel_count, reading)
        keywords = {key.strip(): value.strip() for key, value in file.text.items()}
        channels = [keywords[f"p{n}n"] for n in range(1, file.channel_count + 1)]
        events = _read_events(path, file, keywords, channels, reading)
    columns = _columns(channels, [keywords.get(f"p{n}s", "") for n in range(1, len(channels) + 1)])
    measured = [column.position for column in columns if column.hint == "feature"]
    declared: dict[str, Any] = {"compensation": _compensate(events, keywords, channels, reading)}
    if (np.fmax.reduce(events)[measured] > _RAW_INTENSITY).any():
        declared["intensities"] = True
    if pulses := _pulses(columns, channels):
        declared["pulses"] = pulses
    rows, slots = np.arange(len(events)) + 1, {position: position for position in range(len(columns))}
    return RawTable("FCS", reading, columns, rows, events, slots, declared=declared, one_bag=True)


def _columns(channels: list[str], markers: list[str]) -> tuple[RawColumn, ...]:
    """Name each column by its marker, such as CD3, as two runs may measure it in different channels."""
    plain = [marker or channel for channel, marker in zip(channels, markers, strict=True)]
    uses = Counter(plain)
    # The area and the height of one pulse often carry one marker.
    pulses = [found[0] if (found := _PULSE.search(channel)) else "" for channel in channels]
    names = [
        name + pulse if uses[name] > 1 and name != channel else name
        for name, pulse, channel in zip(plain, pulses, channels, strict=True)
    ]
    uses, columns = Counter(names), []
    for position, (channel, marker, name) in enumerate(zip(channels, markers, names, strict=True)):
        if _CLOCK.fullmatch(channel) or _CLOCK.fullmatch(marker):
            reason = "the time at which each cell was measured"
            columns.append(RawColumn(channel, position, hint="aside", reason=reason, aliases=(name,)))
        else:
            name = f"{marker} ({channel})" if uses[name] > 1 and name != channel else name
            columns.append(RawColumn(name, position, hint="feature", reason="a channel", aliases=(channel,)))
    return tuple(columns)


def _pulses(columns: tuple[RawColumn, ...], channels: list[str]) -> dict[str, str]:
    """Say which measure of the pulse each marker's column holds, since its name no longer does."""
    measures = {"A": "area", "H": "height", "W": "width"}
    return {
        column.name: measures[channel[-1].upper()]
        for column, channel in zip(columns, channels, strict=True)
        if column.name != channel and _PULSE.search(channel)
    }


def _read_events(path: Path, file: Any, keywords: Keywords, channels: list[str], reading: Reading) -> Floats:
    if keywords.get("mode", "L").upper() != "L":
        raise reading.error(f"it holds histograms ($MODE {quoted(keywords['mode'])}), not events. {_AGAIN}")
    numbers = range(1, len(channels) + 1)
    kinds = [keywords.get(f"p{n}datatype", keywords["datatype"]).upper() for n in numbers]
    if unknown := set(kinds) - {"I", "F", "D"}:
        raise reading.error(
            f"its $DATATYPE is {quoted(min(unknown))}, and only I, F and D are read. {_AGAIN}"
        )
    bits = [{"F": 32, "D": 64}.get(kind) or int(keywords[f"p{n}b"]) for n, kind in enumerate(kinds, 1)]
    if odd := [width for width in bits if width % 8 or not 0 < width <= 64]:
        raise reading.error(
            f"its integers have {odd[0]} bits ($PnB), and only whole bytes are read. {_AGAIN}"
        )
    order, event_bytes = _byte_order(keywords["byteord"], reading), sum(bits) // 8
    start = _data_start(file, keywords, file.event_count * event_bytes, reading)
    raw = np.fromfile(path, np.uint8, file.event_count * event_bytes, offset=start).reshape(-1, event_bytes)
    parts = np.split(raw, np.cumsum(bits[:-1]) // 8, axis=1)
    events = np.empty((file.event_count, len(channels)))
    for n, kind, part in zip(numbers, kinds, parts, strict=True):
        channel = file.channels[n]
        decades, lowest = channel["pne"]
        if kind == "I":
            values = _integers(part, order, channel["pnr"])
            values = 10 ** (decades * values / channel["pnr"]) * lowest if decades > 0 else values
        else:
            values = np.ascontiguousarray(part).view(f"{order}f{part.shape[1]}")[:, 0].astype(np.float64)
            if decades > 0:
                reading.note(
                    "fcs-log-scale", "$PnE is ignored for channels of floats, which are linear already."
                )
        events[:, n - 1] = values / (channel["png"] or 1)
    return events


def _byte_order(declared: str, reading: Reading) -> str:
    places = [int(place) for place in declared.split(",")]
    if places not in (rising := list(range(1, len(places) + 1)), rising[::-1]):
        raise reading.error(
            f"its byte order ($BYTEORD) is {quoted(declared)}, and not 1,2,3,4 or 4,3,2,1. {_AGAIN}"
        )
    return "<" if places == rising else ">"


def _data_start(file: Any, keywords: Keywords, n_bytes: int, reading: Reading) -> int:
    """Find the events by the header or the keywords. Some instruments put their end one byte too far."""
    spans = [(file.header["data_start"], file.header["data_stop"])]
    spans.append((int(keywords.get("begindata") or 0), int(keywords.get("enddata") or 0)))
    starts = {start for start, end in spans if start and end + 1 - start in (n_bytes, n_bytes + 1)}
    if len(starts) > 1:
        raise reading.error(f"its header and its keywords disagree on where the events start. {_AGAIN}")
    if not starts or min(starts) + n_bytes > file.file_size:
        raise ValueError(
            f"its data do not have the size of the {file.event_count:,} events that $TOT declares"
        )
    return starts.pop()


def _integers(part: NDArray[np.uint8], order: str, limit: float) -> Floats:
    """Decode unsigned integers of any number of bytes. Bits beyond the channel's range are not data."""
    padded = np.zeros((len(part), 8), np.uint8)
    padded[:, : part.shape[1]] = part if order == "<" else part[:, ::-1]
    mask = (1 << min(max(int(limit) - 1, 0).bit_length(), 64)) - 1
    return (padded.view("<u8")[:, 0] & np.uint64(mask)).astype(np.float64)


def _compensate(events: Floats, keywords: Keywords, channels: list[str], reading: Reading) -> str:
    """Undo the spillover in place if that is asked for, and give the file's state of compensation."""
    asked = reading.options.compensate or bool(reading.options.trained.get("compensate"))
    reading.settings["compensate"] = asked
    if any(map(_COMPENSATED.fullmatch, channels)):
        return "applied"
    if not (text := keywords.get("spillover") or keywords.get("spill")):
        if asked:
            reading.warn(
                "no-spillover", "A file with no spillover matrix cannot be compensated, and is read as it is."
            )
        return "none"
    try:
        positions, spillover = _spillover(text, channels)
        if asked:  # Each row of the matrix says how one dye's light spreads over the channels.
            events[:, positions] = np.linalg.solve(spillover.T, events[:, positions].T).T
            reading.note("compensated", "The values are compensated by each file's own spillover matrix.")
            return "applied"
    except ValueError as error:
        if asked:
            remedy = (
                "The model learnt from compensated values: export the file with its compensation applied."
                if reading.options.trained.get("compensate")
                else "Leave out --compensate, and export compensated values."
            )
            raise reading.error(f"its spillover matrix cannot be applied ({error}). {remedy}") from error
        return "unapplied"
    if np.array_equal(spillover, np.eye(len(positions))):
        return "none"
    reading.note("spillover", "The files' spillover matrices are not applied. --compensate applies them.")
    return "unapplied"


def _spillover(text: str, channels: list[str]) -> tuple[list[int], Floats]:
    """Parse the number of channels, their names or numbers, and then the matrix, row by row."""
    first, *cells = (cell.strip() for cell in text.split(","))
    size = int(first)
    if size < 0 or len(cells) != size + size * size:
        raise ValueError(f"it lacks the {size} names and {size} by {size} numbers that it declares")
    known = {str(k + 1): k for k in range(len(channels))} | {channel: k for k, channel in enumerate(channels)}
    if unknown := [name for name in cells[:size] if name not in known]:
        raise ValueError(f"the file has no channel {listed(map(quoted, unknown))}")
    return [known[name] for name in cells[:size]], np.array(cells[size:], dtype=float).reshape(size, size)
