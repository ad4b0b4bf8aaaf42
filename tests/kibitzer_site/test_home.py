from concurrent.futures import ThreadPoolExecutor

import pytest

from experiments.errors import InputError
from kibitzer_site import database, home


@pytest.mark.parametrize("exists", [False, True])
def test_the_home_and_its_secrets_are_private(tmp_path, monkeypatch, exists):
    folder = tmp_path / "home"
    if exists:
        folder.mkdir(mode=0o755)
    monkeypatch.setenv("KIBITZER_HOME", str(folder))
    home.secret_key(home.open_home())
    home.database_file(folder)
    assert [path.stat().st_mode & 0o077 for path in (folder, *folder.iterdir())] == [0, 0, 0]


def test_all_who_start_at_once_get_the_same_key(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        (key,) = set(pool.map(home.secret_key, [tmp_path] * 8))
    assert len(key) >= 50


def test_a_file_is_no_home(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("KIBITZER_HOME", str(tmp_path / "file"))
    with pytest.raises(InputError, match="KIBITZER_HOME"):
        home.open_home()


@pytest.mark.parametrize(
    "url", ["mysql://u:hunter2@db/x", "postgresql://u:hunter2@db", "postgresql://u:hunter2@db:x/y"]
)
def test_a_bad_database_url_is_refused_without_showing_its_password(url):
    with pytest.raises(InputError, match="KIBITZER_DATABASE_URL") as refusal:
        database.postgresql(url)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("shared", [False, True])
def test_a_copied_home_becomes_private_and_other_files_keep_their_modes(tmp_path, monkeypatch, shared):
    folder = tmp_path / "home"
    folder.mkdir()
    folder.chmod(0o755)
    for name in ["kibitzer.sqlite3", "kibitzer.sqlite3-wal", "secret-key", *(["notes.txt"] if shared else [])]:
        (folder / name).touch()
        (folder / name).chmod(0o644)
    monkeypatch.setenv("KIBITZER_HOME", str(folder))
    home.remember_address(home.open_home(), "http://127.0.0.1:1")
    readable = {path.name for path in (folder, *folder.iterdir()) if path.stat().st_mode & 0o077}
    assert readable == ({"home", "notes.txt"} if shared else set())
