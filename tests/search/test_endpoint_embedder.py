"""The second embedder, against a loopback endpoint that serves the real model."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support.machine import wait_for
from support.parts import model_folder
from zmem.maintenance.embedding import embed_waiting
from zmem.search.embedders import calibration, endpoint
from zmem.search.embedders.embedder import load_embedder
from zmem.system.config import Config

LESSON, PARAPHRASE = "Automobiles must be parked behind the building", "where do I leave my car"
SECRET = "ghp_" + "a1B2" * 9


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return load_embedder(Config({"HOME": str(tmp_path_factory.mktemp("home")), "ZMEM_MODELS_DIR": str(model_folder())}))


@pytest.fixture
def mock(machine, model):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
            server.batches.append(texts)
            server.awake.wait()
            if server.refuses(texts):
                self.send_response(400)
                self.end_headers()
                self.wfile.write(b'{"error": "the input length exceeds the context length"}')
                return
            rows = (model.embed(texts) + server.offset).tolist()
            data = [{"index": at, "embedding": row} for at, row in enumerate(rows)][::-1]
            body = {"/api/embed": {"embeddings": rows}, "/v1/embeddings": {"data": data}}[self.path]
            self.send_response(server.status)
            self.end_headers()
            self.wfile.write(json.dumps(server.body or body).encode())

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.batches, server.offset, server.status, server.body, server.awake = [], 0, 200, None, threading.Event()
    server.refuses = lambda texts: False
    server.awake.set()
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    machine.env |= {"ZMEM_EMBEDDER": "openai", "ZMEM_EMBEDDER_URL": url, "ZMEM_EMBEDDER_MODEL": "mini"}
    yield server
    server.awake.set()
    server.shutdown()
    server.server_close()


@pytest.fixture
def patient(monkeypatch):
    """So that a busy machine is not taken for an outage."""
    monkeypatch.setattr("zmem.search.vector_search.QUERY_WAIT", 30)
    monkeypatch.setattr("zmem.search.vector_search.WRITE_WAIT", 30)


def test_the_recorded_background_is_the_local_models(model):
    measured = calibration.background(model.embed(calibration.UNRELATED))
    assert measured == pytest.approx(calibration.MINILM_BACKGROUND, abs=0.005)


@pytest.mark.parametrize(("kind", "offset"), [("openai", 0), ("ollama", 0.1)])
def test_cosines_come_out_on_the_local_models_scale(machine, mock, model, patient, kind, offset):
    machine.env["ZMEM_EMBEDDER"], mock.offset = kind, offset
    texts, store = [LESSON, PARAPHRASE, "Use pnpm, never npm"], machine.store()
    store.add(LESSON, signal="user")

    probe, local = store.vector_search.probe(texts), model.embed(texts)

    assert probe.model == f"{kind}:mini:384"
    assert abs(probe.vectors @ probe.vectors.T - local @ local.T).max() < 0.15
    assert not offset or calibration.background(calibration.unit(local + offset)) > 0.7
    assert [memory.content for memory in store.recall(PARAPHRASE)] == [LESSON]


def test_reembed_moves_between_models_and_calibrates_once(machine, mock):
    machine.with_model().add(LESSON, env={"ZMEM_EMBEDDER": "local"})

    assert machine.contents("recall", PARAPHRASE) == []
    assert [machine.json("reembed")["embedded"] for _ in range(2)] == [1, 0]
    sent = len(mock.batches)
    assert machine.contents("recall", PARAPHRASE) == [LESSON]
    assert len(mock.batches) == sent + 1


def test_secrets_and_private_text_are_not_sent(machine, mock, patient):
    store = machine.store()
    store.add(f"Deploy with {SECRET} on Fridays", signal="user")
    hidden = "The zebra merger closes on Monday morning. " * 60
    store.recall(f"How do we deploy the shop today? <private>{hidden}</private> Use {SECRET} for that job.")
    store.recall("We deploy the shop on many days. " * 200 + f"<private>{hidden * 4}</private> What now?")
    lines = [f"{chr(97 + n % 26)}{chr(97 + n // 26)} line here\n" for n in range(500)]
    store.recall("public ".join(lines) + "<private>" + "zebra ".join(lines) + "</private> and more")

    assert "Fridays" in str(mock.batches) and "the shop" in str(mock.batches)
    assert SECRET not in str(mock.batches) and "zebra" not in str(mock.batches)


def test_batches_and_the_cache_are_bounded(machine, mock, monkeypatch):
    monkeypatch.setattr(endpoint, "CACHED", 39)
    embedder = load_embedder(Config(machine.env))
    for texts in (map(str, range(40)), ["1"], ["0"], ["1"]):
        embedder.embed(list(texts))

    assert [len(batch) for batch in mock.batches] == [32, 32, 8, 1]


@pytest.mark.parametrize("body", [["x"], {"data": []}, {"data": [{"embedding": [float("nan"), 1]}] * 32}, None])
def test_an_endpoint_that_fails_at_the_start_is_tried_again(machine, mock, patient, monkeypatch, body):
    monkeypatch.setattr(endpoint, "BACKOFF_SECONDS", 0)
    mock.body, mock.status, store = body, 200 if body else 503, machine.store()

    assert not store.save(LESSON, {"signal": "user"}).embedded
    assert store.recall("parked automobiles") and "127.0.0.1" in store.vector_search.problem
    mock.body, mock.status = None, 200
    assert embed_waiting(store) == 1
    assert store.recall(PARAPHRASE)


def test_an_endpoint_that_hangs_is_left_alone(machine, mock, patient):
    store = machine.store()
    store.add(LESSON, signal="user")
    mock.awake.clear()

    assert store.recall("parked automobiles") and store.recall("the building")
    assert machine.store().recall("behind the building")
    assert wait_for(lambda: mock.batches[2:]) == [["parked automobiles"]]


def test_a_refused_text_is_shortened_or_skipped_and_named_and_the_rest_are_embedded(machine, mock):
    mock.refuses = lambda texts: any(len(text) > 300 or "☃" in text for text in texts)
    texts = ["Миграции запускаем отдельной задачей. " * 20, "☃ marks a frozen release", LESSON]
    long, odd, _ = (machine.add(text, env={"ZMEM_EMBEDDER": "local"}) for text in texts)

    told = machine.run("reembed").stderr

    assert f"memory {long[:8]}: only its first" in told and f"memory {odd[:8]}: it is not embedded" in told
    assert "unavailable" not in told and machine.json("reembed")["embedded"] == 0
    assert machine.contents("recall", PARAPHRASE) == [LESSON]
    assert machine.contents("recall", "frozen release") == machine.contents("recall", "☃ frozen release") == [texts[1]]


def test_a_refused_passage_stops_no_other(machine, mock, patient):
    mock.refuses = lambda texts: any("☃" in text for text in texts)
    (machine.cwd / "odd.py").write_text('def frozen():\n    """☃ marks a frozen release."""\n')
    (machine.cwd / "parking.py").write_text(f'def park():\n    """{LESSON}."""\n')
    machine.run("scan", "--wait")

    assert "parking.py" in machine.run("code", "cars in the garage").stdout
    assert "refused passage" in machine.store().config.log.read_text()


def test_an_endpoint_that_takes_ten_texts_at_a_time_works(machine, mock, patient):
    mock.refuses = lambda texts: len(texts) > 10
    assert machine.store().save(LESSON, {"signal": "user"}).embedded


def test_an_endpoint_that_refuses_everything_leaves_memories_waiting(machine, mock):
    machine.add("Use pnpm, never npm")
    mock.refuses = lambda texts: True
    machine.add(LESSON)
    assert "unavailable" in machine.run("reembed").stderr
    mock.refuses = lambda texts: False
    assert machine.json("reembed")["embedded"] == 1


def test_a_rate_limited_request_is_sent_again(machine, mock, monkeypatch):
    def refuses(texts):
        mock.status = 429 if len(mock.batches) == 1 else 200
        return False

    mock.refuses = refuses
    monkeypatch.setattr(endpoint, "RATE_LIMIT_PAUSES", (0,))

    assert len(endpoint.Endpoint(Config(machine.env)).embed([LESSON])) == 1
    assert mock.batches[0] == mock.batches[1]
