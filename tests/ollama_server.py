"""Runs a real Ollama on loopback, from the prefix in WEIGH_PEERS."""

import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import llama_cpp


@dataclass
class Ollama:
    process: subprocess.Popen[bytes]
    variables: dict[str, str]  # for its clients

    def ask(self, route: str, body: object) -> Any:
        return llama_cpp.ask_when_ready(
            self.process, f"http://{self.variables['OLLAMA_HOST']}/api/{route}", body
        )

    def create(self, name: str, modelfile: Path) -> None:
        command = [llama_cpp.program("ollama"), "create", name, "-f", str(modelfile)]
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
    command = [llama_cpp.program("ollama"), "serve"]
    with (
        (home / "log").open("w") as log,
        subprocess.Popen(command, env=os.environ | variables, stdout=log, stderr=log) as process,
    ):
        ollama = Ollama(process, variables)
        try:
            try:
                ollama.ask("show", {"model": "none"})
            except RuntimeError as answer:
                json.loads(answer.args[0])  # the refusal shows that it is up
            yield ollama
        finally:
            process.terminate()
