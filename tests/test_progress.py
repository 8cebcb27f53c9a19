import logging
from types import SimpleNamespace

from metasplice.progress import part, progress


def test_off_a_terminal_lines_give_the_time_left_for_all_parts(monkeypatch, caplog):
    caplog.set_level(logging.INFO, "metasplice")
    monkeypatch.setattr("metasplice.progress.time", SimpleNamespace(monotonic=iter([0, 1, 30]).__next__))
    with part(1, 4), progress("Work", 100) as advance:
        advance(10)
        advance(50)
    assert caplog.messages == ["Work: 40%, 0:02:00 left"]
