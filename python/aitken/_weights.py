"""The weights of a CRF by name, as CRFsuite lists them."""

import struct
from dataclasses import dataclass, field

from aitken import _native

HEADER = struct.Struct("<4sI4s9I")
COUNTS = ["magic", "size", "type", "version", "num_features", "num_labels", "num_attrs"]
OFFSETS = ["off_features", "off_labels", "off_attrs", "off_labelrefs", "off_attrrefs"]


@dataclass
class ParsedDump:
    """What `Tagger.info` returns. Weights have 6 decimals, and all other numbers are strings."""

    header: dict[str, str] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    attributes: dict[str, str] = field(default_factory=dict)
    transitions: dict[tuple[str, str], float] = field(default_factory=dict)
    state_features: dict[tuple[str, str], float] = field(default_factory=dict)


def describe(model: _native.Model) -> ParsedDump:
    """One of our own models is described as its export would be."""
    file = model.bytes
    if not file.startswith(b"lCRF"):
        file = _native.to_crfsuite(model, model.labels)[0]
    labels, attributes, states, transitions = _native.crfsuite_contents(file)
    fields = HEADER.unpack_from(file)
    counts = [value.decode() if isinstance(value, bytes) else str(value) for value in fields[:7]]
    offsets = [f"0x{value:X}" for value in fields[7:]]
    return ParsedDump(
        dict(zip(COUNTS + OFFSETS, counts + offsets, strict=True)),
        {label: str(number) for number, label in enumerate(labels)},
        {name: str(number) for number, name in enumerate(attributes)},
        {(labels[before], labels[to]): round(weight, 6) for before, to, weight in transitions},
        {(attributes[name], labels[to]): round(weight, 6) for name, to, weight in states},
    )
