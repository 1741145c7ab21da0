from pathlib import Path
from string import Template


def render(name, **values):
    return Template(Path(f"templates/{name}.txt").read_text()).substitute(values)
