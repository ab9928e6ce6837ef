"""What a user can say about a file that leaves something ambiguous."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FileOptions:
    """Each field is a flag of the command, and messages name it so. None leaves it to the file."""

    sep: str | None = None
    encoding: str | None = None
    skip_rows: int | None = None
    decimal: str | None = None
    thousands: str | None = None
    na: tuple[str, ...] = ()
    date_format: str | None = None
    header: bool | None = None
    trained_encoding: str | None = None
    """No flag: that of the model's training file. A short file says little of its own."""

    def __post_init__(self) -> None:
        if self.sep is not None and (len(self.sep.encode()) != 1 or self.sep in '"\r\n'):
            raise ValueError(f"--sep takes one ASCII character, or tab; got {self.sep!r}.")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal takes '.' or ','; got {self.decimal!r}.")
        if self.thousands not in (None, ".", ",", " ", "'", "_"):
            raise ValueError(
                f"--thousands takes one of . , ' _ or a space; got {self.thousands!r}."
            )
        if self.decimal and self.decimal == self.thousands:
            raise ValueError("--decimal and --thousands must differ.")
        if self.date_format is not None and "%" not in self.date_format:
            raise ValueError(
                f"--date-format takes codes such as %d/%m/%Y; got {self.date_format!r}."
            )
