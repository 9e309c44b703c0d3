"""Looking for a phrase in text that mostly lacks it."""


def holds(text: bytes, phrase: bytes) -> bool:
    """One byte is ten times quicker to rule out than a phrase."""
    return all(map(text.__contains__, phrase)) and phrase in text
