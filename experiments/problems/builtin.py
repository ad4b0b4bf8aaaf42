from pathlib import Path


def builtin_path() -> Path:
    return Path(__file__).with_name("builtin.toml")
