import shutil
import ssl
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme

from support.parts import model_folder
from zmem.search.embedders.download import MODEL, REVISIONS
from zmem.system import http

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


@pytest.mark.parametrize("revision", REVISIONS)
def test_the_hubs_mirror_is_asked_for_the_pinned_revision_and_then_for_main(machine, copy, mirror, revision):
    shutil.copytree(copy, machine.home / "files")
    shutil.move(machine.home / "files", copy / MODEL / "resolve" / revision)

    machine.run("model", "download", env={"HF_ENDPOINT": f"{mirror}/"})

    assert kept(machine) == NAMES


@pytest.fixture
def company_mirror(machine, copy):
    """A mirror whose certificate is signed by the authority in ~/company.pem."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(machine.home / "company.pem")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=copy)) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"https://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_companys_certificate_is_asked_for_and_then_trusted(machine, company_mirror):
    download = ("model", "download", "--from", company_mirror)
    assert "zmem config ca_file FILE" in machine.run(*download, code=1).stderr
    assert "not a readable certificate" in machine.run(*download, env={"ZMEM_CA_FILE": "gone.pem"}, code=1).stderr

    machine.run(*download, env={"ZMEM_CA_FILE": "~/company.pem"})

    assert kept(machine) == NAMES


def test_a_python_with_no_certificates_of_its_own_takes_the_systems(machine, company_mirror, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(machine.home / "none"))
    monkeypatch.setenv("SSL_CERT_DIR", str(machine.home / "none"))
    monkeypatch.setattr(http, "SYSTEM_CERTIFICATES", str(machine.home / "company.pem"))

    assert len(http.system_trust().get_ca_certs()) == 1
