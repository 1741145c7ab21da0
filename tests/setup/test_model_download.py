import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support.parts import model_folder

NAMES = ["model_quantized.onnx", "tokenizer.json"]


@pytest.fixture
def copy(machine):
    """Laid out as the model's own repository is."""
    folder = machine.home / "copie du modèle"
    (folder / "onnx").mkdir(parents=True)
    shutil.copy(model_folder() / NAMES[0], folder / "onnx")
    shutil.copy(model_folder() / NAMES[1], folder)
    return folder


@pytest.fixture
def mirror(copy):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=copy)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def kept(machine):
    return sorted(path.name for path in (machine.data / "models").iterdir())


def test_only_what_is_missing_or_damaged_is_fetched(machine, copy):
    assert machine.json("model", "download", "--from", model_folder())["fetched"] == NAMES
    assert machine.json("model", "download", "--from", "gone")["fetched"] == []
    (machine.data / "models" / NAMES[0]).write_text("cut short")
    assert machine.json("model", "download", f"--from=~/{copy.name}")["fetched"] == NAMES[:1]


@pytest.mark.parametrize("path", ["/", "/onnx/model_quantized.onnx"])
def test_a_mirror_is_named_by_its_root_or_by_the_models_file(machine, mirror, path):
    machine.run("model", "download", env={"ZMEM_MODEL_URL": mirror + path})

    assert kept(machine) == NAMES


def test_a_file_with_the_wrong_checksum_is_not_kept(machine, copy, mirror):
    (copy / "tokenizer.json").write_text("<html>Please sign in</html>")

    [line] = machine.run("model", "download", "--from", mirror, code=1).stderr.splitlines()

    assert "tokenizer.json" in line and "checksum" in line
    assert kept(machine) == NAMES[:1]


def test_a_source_without_the_model_is_named_in_one_line(machine, mirror):
    for source, cause in (
        ("nowhere", "nowhere is not a folder"),
        (".", "has no model_quantized.onnx"),
        (f"{mirror}/other", "File not found"),
    ):
        [line] = machine.run("model", "download", "--from", source, code=1).stderr.splitlines()
        assert cause in line
    assert kept(machine) == []
