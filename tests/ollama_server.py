"""Runs a real Ollama on loopback, from the prefix in WEIGH_PEERS."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import llama_cpp


def program() -> Path:
    return Path(os.environ["WEIGH_PEERS"]) / "ollama/bin/ollama"


@dataclass
class Ollama:
    process: subprocess.Popen[bytes]
    variables: dict[str, str]  # for its clients

    def ask(self, route: str, body: object) -> Any:
        return llama_cpp.ask_when_ready(
            self.process, f"http://{self.variables['OLLAMA_HOST']}/api/{route}", body
        )

    def create(self, name: str, modelfile: Path) -> None:
        command = [str(program()), "create", name, "-f", str(modelfile)]
        done = subprocess.run(
            command, env=os.environ | self.variables, capture_output=True, text=True, check=False
        )
        if done.returncode != 0:
            raise RuntimeError(done.stderr[-1000:])

    def prompt(self, name: str, messages: object, **more: object) -> str:
        body = {"model": name, "messages": messages, "stream": False, "_debug_render_only": True, **more}
        return str(self.ask("chat", body)["_debug_info"]["rendered_template"])


@contextmanager
def running_ollama(home: Path) -> Iterator[Ollama]:
    variables = {
        "OLLAMA_HOST": f"127.0.0.1:{llama_cpp.free_port()}",
        "HOME": str(home),
        "OLLAMA_NO_CLOUD": "1",
    }
    variables["OLLAMA_MODELS"] = str(home / "models")
    command = [str(program()), "serve"]
    with (
        (home / "log").open("w") as log,
        subprocess.Popen(command, env=os.environ | variables, stdout=log, stderr=log) as process,
    ):
        ollama = Ollama(process, variables)
        try:
            with suppress(RuntimeError):
                ollama.ask("show", {"model": "none"})  # a refusal shows that it is up
            yield ollama
        finally:
            process.terminate()
