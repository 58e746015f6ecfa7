"""A CRFsuite model as the text that CRFsuite dumps."""

from collections.abc import Iterator

from aitken._weights import ParsedDump


def dump(model: ParsedDump) -> Iterator[str]:
    def weights(kind: int, table: dict[tuple[str, str], float]) -> Iterator[str]:
        return (f"({kind}) {name} --> {to}: {weight:f}" for (name, to), weight in table.items())

    sections = {
        "FILEHEADER": (f"{key}: {value}" for key, value in model.header.items()),
        "LABELS": (f"{number:>5}: {name}" for name, number in model.labels.items()),
        "ATTRIBUTES": (f"{number:>5}: {name}" for name, number in model.attributes.items()),
        "TRANSITIONS": weights(1, model.transitions),
        "STATE_FEATURES": weights(0, model.state_features),
    }
    for title, lines in sections.items():
        yield f"{title} = {{\n"
        yield from (f"  {line}\n" for line in lines)
        yield "}\n\n"
