import sys

import pytest

from zmem.system.processes import ProgramFailed, run_program


def test_a_programs_exit_code_and_output_are_returned():
    code = "import sys; sys.stdout.buffer.write(sys.stdin.buffer.read() + b'\\xff'); sys.exit(3)"
    done = run_program([sys.executable, "-c", code], timeout=60, stdin="größe")
    assert (done.returncode, done.stdout) == (3, "größe\ufffd")


def test_a_program_that_is_missing_or_never_ends_is_an_error(tmp_path):
    with pytest.raises(ProgramFailed):
        run_program([str(tmp_path / "missing")], timeout=60)
    with pytest.raises(ProgramFailed, match=r"no answer in 0\.1 seconds"):
        run_program([sys.executable, "-c", "import time; time.sleep(600)"], timeout=0.1)
