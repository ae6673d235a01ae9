"""Text for a terminal."""


def printable(text: object) -> str:
    """A name from a user's file could hold terminal escapes."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in str(text))
