"""Made-up words for the property tests, and the files in which one of them stands."""


def word(rng):
    """Return a word that is in no other text. It ends in a k, so the search index keeps it whole."""
    return "".join(rng.choice("bdfgklmnprtvz") + rng.choice("aiou") for _ in range(5)) + "k"


def files_holding(machine, words):
    """Return each of the words that a file of the machine's data holds, with the file's name."""
    files = {path: path.read_bytes().lower() for path in machine.data.rglob("*") if path.is_file()}
    return [(each, path.name) for each in words for path, content in files.items() if each.encode() in content]
