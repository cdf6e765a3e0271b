"""The installed Python package declares what the release's did, and reports progress in the same way."""

import os
import threading

import pytest

import weigh
from compat.package import describe, look_up
from compat.workplace import chat_server, released
from mock_hub import Injection

DECLARED = released("python")


def having(part):
    return [name for name, declaration in DECLARED.items() if part in declaration]


def test_no_name_is_gone():
    assert [name for name in DECLARED if DECLARED[name].keys() - describe(look_up(name)).keys()] == []
    exported = {name.removeprefix("weigh.") for name in DECLARED if name.count(".") == 1}
    assert exported - {"__version__"} <= set(weigh.__all__)


@pytest.mark.parametrize("name", having("bases"))
def test_an_exception_is_caught_as_before(name):
    assert set(describe(look_up(name))["bases"]) >= set(DECLARED[name]["bases"])


@pytest.mark.parametrize("name", having("positional"))
def test_a_function_takes_the_same_calls(name):
    was, now = DECLARED[name], describe(look_up(name))
    assert now["positional"][: len(was["positional"])] == was["positional"]
    assert set(now["keywords"]) >= set(was["keywords"])
    for parameter, default in now["defaults"].items():
        if parameter not in was["defaults"]:
            assert default != "required", parameter
        elif was["defaults"][parameter] != "required":
            assert default == was["defaults"][parameter], parameter


@pytest.mark.parametrize("name", having("keys"))
def test_a_dictionary_keeps_its_keys(name):
    """An option may come to take more types. A result may come to have fewer, or always to be there."""
    now = describe(look_up(name))["keys"]
    is_option = name.startswith("weigh.options.")
    for key, kinds in DECLARED[name]["keys"].items():
        found = key if is_option or key in now else key.removesuffix("?")
        assert found in now
        before, after = set(kinds.split("|")), set(now[found].split("|"))
        assert before <= after if is_option else after <= before, key
    assert not is_option or all(key.endswith("?") for key in now)


class Listener:
    def __init__(self):
        self.calls = []

    def __call__(self, stage, share, /):
        assert (type(stage), type(share)) == (str, float) and 0 <= share <= 1
        assert threading.current_thread() is threading.main_thread()
        self.calls.append((stage, share))


@pytest.fixture
def progress(place, monkeypatch):
    """Also moves this process into the workplace."""
    for name in os.environ.keys() - place.env.keys():
        monkeypatch.delenv(name)
    for name, value in place.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(place.folder)
    return Listener()


def test_progress_hears_the_share_that_is_written(place, progress):
    late = (place.folder / "large/model.safetensors").stat().st_size * 0.6
    place.hub.injections.append(Injection(lambda request: request.first_byte > late, stall=1))
    weigh.quantize("acme/large", "Q8_0", "large.gguf", progress=progress)
    assert any(0 < share < 1 for _, share in progress.calls)


def test_progress_hears_the_stage(place, progress):
    place.hub.injections.append(chat_server("slow", "4", stall=1))
    servers = f"{place.hub.url}/right/v1#a", f"{place.hub.url}/slow/v1#b"
    weigh.evaluate(*servers, checks="checks.jsonl", progress=progress)
    assert any(stage for stage, _ in progress.calls)
