import runpy
from importlib.util import find_spec


def test_an_empty_variable_means_the_default(tmp_path, monkeypatch):
    monkeypatch.setenv("KIBITZER_HOME", str(tmp_path))
    monkeypatch.setenv("KIBITZER_LEASE_SECONDS", "")
    assert runpy.run_path(find_spec("kibitzer_site.settings").origin)["KIBITZER_LEASE_SECONDS"] == 30
