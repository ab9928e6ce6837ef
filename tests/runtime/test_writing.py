import errno
import os
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from glasskern.runtime.writing import replacing

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and links")


def write(path, data=b"new", then=None):
    with replacing(path) as file:
        file.write(data)
        if then:
            raise then


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "disk full")])
def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path, failure):
    path = tmp_path / "file"
    write(path, b"old")
    with pytest.raises(type(failure)):
        write(path, then=failure)
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


def test_an_error_names_the_path_that_was_given(tmp_path):
    path = tmp_path / "absent" / "file"
    with pytest.raises(FileNotFoundError) as caught:
        write(path)
    assert caught.value.filename == str(path)


@posix_only
def test_permissions_are_those_that_open_would_give(tmp_path):
    plain, path = tmp_path / "plain", tmp_path / "file"
    plain.write_bytes(b"")
    write(path)
    assert path.stat().st_mode == plain.stat().st_mode
    path.chmod(0o640)
    write(path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o640


@posix_only
def test_a_link_is_followed(tmp_path):
    path, link = tmp_path / "file", tmp_path / "link"
    link.symlink_to(path)
    write(link)
    assert link.is_symlink()
    assert path.read_bytes() == b"new"


@posix_only
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write(pipe)
        assert reader.read() == b"new"


SIGNALLED = """
import signal, sys
from glasskern.runtime.writing import replacing

number = signal.Signals[sys.argv[1]]
signal.signal(number, signal.Handlers[sys.argv[2]])
with replacing("file") as file:
    file.write(b"new")
    signal.raise_signal(number)
"""


@posix_only
@pytest.mark.parametrize(
    ("name", "handler", "status", "content"),
    [
        ("SIGTERM", "SIG_DFL", -15, b"old"),
        ("SIGHUP", "SIG_DFL", -1, b"old"),
        ("SIGHUP", "SIG_IGN", 0, b"new"),  # As under nohup.
    ],
)
def test_a_signal_keeps_its_effect_and_leaves_no_draft(tmp_path, name, handler, status, content):
    write(tmp_path / "file", b"old")
    done = subprocess.run([sys.executable, "-c", SIGNALLED, name, handler], cwd=tmp_path)
    assert done.returncode == status
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"file": content}


def test_any_thread_may_write_and_handlers_are_as_before(tmp_path):
    before = signal.getsignal(signal.SIGTERM)
    write(tmp_path / "file", b"old")
    with ThreadPoolExecutor(1) as pool:
        pool.submit(write, tmp_path / "file").result()
    assert (tmp_path / "file").read_bytes() == b"new"
    assert signal.getsignal(signal.SIGTERM) == before
