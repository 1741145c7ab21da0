import json
import sys
from pathlib import Path


def home(lang):
    text = json.loads((Path(__file__).parent / f"locales/{lang}.json").read_text())
    lines = [text["welcome"]]
    lines.append(text["promo"])
    lines.append(text["lock"])
    return "\n".join(lines)


if __name__ == "__main__":
    print(home(sys.argv[1]))
