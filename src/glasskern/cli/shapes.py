"""`--shape COL=WORD`, as the estimator's `shapes`."""

from collections.abc import Sequence

from glasskern.tables.files.table_file import TableFile


def parse_shapes(given: Sequence[str], file: TableFile) -> dict[str, str | tuple[str, ...]]:
    """The estimator checks the words, and that they suit the column."""
    words: dict[str, list[str]] = {}
    for shape in dict.fromkeys(given):
        name, equals, word = (part.strip() for part in shape.rpartition("="))
        if not (name and equals):
            raise ValueError(f"--shape takes COL=SHAPE, as in age=increasing; got {shape!r}.")
        words.setdefault(file.find(name, "--shape"), []).append(word)
    return {name: own[0] if len(own) == 1 else tuple(own) for name, own in words.items()}
