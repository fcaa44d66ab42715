import pytest


@pytest.fixture(scope="session")
def save(tmp_path_factory):
    """Write a file, over any earlier one of that name, and give its path."""
    folder = tmp_path_factory.mktemp("data")

    def write(text, name="data.txt", encoding="utf-8"):
        (folder / name).write_bytes(text.encode(encoding))
        return folder / name

    return write
