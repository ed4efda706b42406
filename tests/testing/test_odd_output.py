"""Output that is no JSON, or no text at all."""

import pytest

from helpers.skills import failures, run_tests

pytestmark = pytest.mark.usefixtures("sandbox")


def test_bytes_that_are_no_text_do_not_hide_what_follows():
    script = r"import sys; sys.stdout.buffer.write(b'\xff\xfe\0 done')"
    assert failures(run_tests(script, cases=[{"expect": {"stdout_contains": "done"}}])) == []


def test_output_without_json_has_no_last_value_and_no_error_code():
    runtime = {"runtime": {"errors": {"classes": {"BUSY": "transient"}}}}
    last = {"stdout_json_mode": "last", "stdout_json": [{"path": "code", "equals": "BUSY"}]}
    result = run_tests("print('BUSY')", cases=[{}, {"expect": last}], x=runtime)
    [failure] = failures(result)
    assert "no line starts a value" in failure
    assert result["cases"][0].get("error_code") is None
