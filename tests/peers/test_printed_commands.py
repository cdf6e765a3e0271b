"""The commands that `fit` prints, run unchanged by a shell, end in an answer."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

import llama_cpp
import ollama_server
from mock_hub import MockHub

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTION = "What is the capital of France?"


@pytest.fixture(scope="module")
def hub(download):
    with MockHub({NAME: download(NAME)}) as server:
        yield server


def shell(weigh, hub, folder, variables=None):
    path = os.pathsep.join(
        [
            str(Path(weigh.binary).parent),
            llama_cpp.program(""),
            str(Path(os.environ["WEIGH_PEERS"]) / "bin"),
            str(ollama_server.program().parent),
            os.environ["PATH"],
        ]
    )
    return {
        "shell": True,
        "cwd": folder,
        "env": weigh.env | hub.environment() | {"PATH": path} | (variables or {}),
    }


def run_all(commands, options):
    return [
        subprocess.run(command, input=QUESTION, capture_output=True, text=True, check=True, **options).stdout
        for command in commands
    ]


@pytest.mark.parametrize(
    ("machine", "port"), [("--gpu 4090,3060", None), ("--gpu m3-max-64 --runtime mlx", 8080)]
)
def test_a_server_answers(weigh, hub, tmp_path, machine, port):
    port = port or llama_cpp.free_port()
    # MLX would load the system's C++ library, which is too old for this PyTorch.
    library = Path(os.environ["WEIGH_PEERS"]) / "lib/libstdc++.so.6"
    options = shell(weigh, hub, tmp_path, {"LLAMA_ARG_PORT": str(port), "LD_PRELOAD": str(library)})
    *making, serving = weigh.json("fit", NAME, *machine.split(), env=options["env"])["commands"]
    run_all(making, options)
    body = {"messages": [{"role": "user", "content": QUESTION}], "temperature": 0, "max_tokens": 8}
    with subprocess.Popen(serving, start_new_session=True, **options) as server:
        try:
            reply = llama_cpp.ask_when_ready(server, f"http://127.0.0.1:{port}/v1/chat/completions", body)
        finally:
            os.killpg(server.pid, signal.SIGKILL)
    assert "Paris" in reply["choices"][0]["message"]["content"]


def test_ollama_answers(weigh, hub, ollama, tmp_path):
    options = shell(weigh, hub, tmp_path, ollama.variables)

    def answer(source, *more):
        report = weigh.json(
            "fit", source, "--gpu", "3060", "--runtime", "ollama", *more, env=options["env"], cwd=tmp_path
        )
        # The model samples, so the same name is asked again without chance.
        assert re.search(r"\w+ \w+", run_all(report["commands"], options)[-1])
        name = report["commands"][-1].split()[-1]
        assert re.search(
            rf"num_ctx +{report['context']}\b", ollama.ask("show", {"model": name})["parameters"]
        )
        body = {
            "model": name,
            "prompt": QUESTION,
            "stream": False,
            "options": {"temperature": 0, "num_predict": 8},
        }
        assert "Paris" in ollama.ask("generate", body)["response"]
        return name

    name = answer(NAME)
    shutil.move(next(tmp_path.glob("*.gguf")), tmp_path / "my model.gguf")
    answer("my model.gguf")
    answer(name, "-c", 512)
