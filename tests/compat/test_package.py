"""The installed Python package still has its documented names. tests/python checks the keywords."""

import dataclasses
import inspect

import pytest

import weigh

PARAMETERS = {
    "inspect": "source",
    "fit": "sources",
    "quantize": "source to output",
    "evaluate": "original candidates",
    "pick": "source",
    "check": "source",
    "diff": "a b",
    "calibrate": "source output",
    "profiles": "",
    "edit": "source output",
    "publish": "source output",
    "tensor": "source name",
    "view": "sources",
    "plot": "result",
}
RESULTS = "Inspection Fit Quantization Evaluation Pick Check Diff Calibration Profiles Edit Publication"


@pytest.mark.parametrize("name", PARAMETERS)
def test_a_function_takes_its_parameters(name):
    wanted = PARAMETERS[name].split()
    assert list(inspect.signature(getattr(weigh, name)).parameters)[: len(wanted)] == wanted


def test_the_work_can_be_shared_out():
    # Not at the top: Ray reads its settings as it is imported, and another test must set them first.
    from weigh import distributed

    options = {"parts": 64, "threads": 16, "retries": 3, "force": True}
    call = inspect.signature(distributed.quantize).bind("a/b", "Q4_K_M", "out/", **options)
    assert options.keys() <= call.arguments.keys()


def test_the_types_have_their_names():
    assert [name for name in RESULTS.split() if not hasattr(weigh.results, name)] == []
    assert all(
        issubclass(kind, weigh.Error) for kind in (weigh.UsageError, weigh.InputError, weigh.NoFitError)
    )
    assert issubclass(weigh.UsageError, ValueError) and issubclass(weigh.WeighWarning, Warning)
    assert {"stage", "done", "total", "unit", "note"} <= {
        field.name for field in dataclasses.fields(weigh.Event)
    }
    assert "path" in inspect.signature(weigh.Page.save).parameters


@pytest.mark.usefixtures("ask")
def test_progress_hears_words_and_a_share(tmp_path, monkeypatch):
    monkeypatch.setenv("WEIGH_CACHE", str(tmp_path / "cache"))
    heard = []
    weigh.quantize(
        tmp_path / "tiny", "Q8_0", tmp_path, progress=lambda stage, share: heard.append((stage, share))
    )
    assert heard and all(isinstance(stage, str) and 0 <= share <= 1 for stage, share in heard)
