"""Real Ollama on a loopback port of its own, with a 135M chat model that is good for testing the protocol only."""

import socket
import subprocess

from support.machine import wait_for
from support.parts import CACHE, conda_program, need

MODELFILE = '''\
FROM {weights}
TEMPLATE """{{{{ range .Messages }}}}<|im_start|>{{{{ .Role }}}}
{{{{ .Content }}}}<|im_end|>
{{{{ end }}}}<|im_start|>assistant
"""
PARAMETER stop <|im_end|>
PARAMETER num_thread 1
'''
WINDOW = 512


class Ollama:
    """Its model is named "smol". Run its clients through `network.inside`."""

    def __init__(self, network, home):
        program, weights = conda_program("ollama", "ollama"), CACHE / "smol"
        need((weights / "model.safetensors").exists(), "the small chat model")
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.address = f"127.0.0.1:{probe.getsockname()[1]}"
        self.network, self.url = network, f"http://{self.address}"
        env = {"HOME": str(home), "TMPDIR": str(home), "OLLAMA_HOST": self.address, "OLLAMA_NO_CLOUD": "1"}
        env["OLLAMA_CONTEXT_LENGTH"] = str(WINDOW)
        (home / "Modelfile").write_text(MODELFILE.format(weights=weights))

        def run(*args):
            return subprocess.run(network.inside(program, *args), env=env, cwd=home, capture_output=True, timeout=120)

        with open(home / "server.log", "w") as log:
            self._server = subprocess.Popen(network.inside(program, "serve"), env=env, stdout=log, stderr=log)
        try:
            wait_for(lambda: self._server.poll() is not None or not run("list").returncode)
            made = run("create", "smol", "-f", "Modelfile")
            assert not made.returncode, made.stderr.decode()[-500:] + (home / "server.log").read_text()[-1000:]
        except BaseException:
            self.close()
            raise

    def close(self):
        self._server.terminate()
        self._server.wait()
