import base64
import html
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers.skills import run_tests
from skillpact.environment.secret_mask import SecretMask
from skillpact.sandbox.output import Output

ESCAPES = [
    str,
    quote,
    quote_plus,
    lambda text: quote(text, safe=""),
    lambda text: "".join(f"%{byte:02x}" for byte in text.encode()),
    lambda text: json.dumps(text)[1:-1],
    lambda text: json.dumps(text, ensure_ascii=False)[1:-1].replace("/", "\\/"),
    lambda text: repr(text.encode())[2:-1],
    html.escape,
]
secrets = st.text("ab/+= \"'<&é😀\\%4", min_size=1, max_size=12).map("CANARY{}END".format)


@given(secrets, st.sampled_from(ESCAPES))
def test_an_escaped_value_is_hidden_and_nothing_around_it(secret, escape):
    text = f"é%20\n[{escape(secret)}]\\n{escape(secret)}\n."
    assert SecretMask([secret]).hide_in(text) == "é%20\n[***]\\n***\n."


@pytest.mark.parametrize("outer", ESCAPES)
@pytest.mark.parametrize("inner", [quote, lambda text: json.dumps(text)[1:-1]])
def test_two_layers_of_escapes(outer, inner):
    assert SecretMask(['CANARY/+"é=']).hide_in(outer(inner('CANARY/+"é='))) == "***"


@given(
    st.binary(min_size=8, max_size=90).map(lambda data: base64.b85encode(data).decode()),
    st.binary(max_size=5),
    st.binary(max_size=5),
    st.sampled_from([base64.b64encode, base64.urlsafe_b64encode, base64.encodebytes]),
    st.sampled_from([str, quote_plus, json.dumps]),
)
def test_base64_at_any_alignment(secret, before, after, encode, escape):
    encoded = encode(before + secret.encode() + after).decode()
    left, mask, right = SecretMask([secret]).hide_in(escape(encoded)).partition("***")
    rest = len(before) + len(after)
    assert mask
    assert len(left + right) <= 3 * (rest * 4 // 3 + 6)
    assert len(SecretMask([secret]).hide_in(encoded)) <= rest * 4 // 3 + 11


def test_a_value_that_a_cut_splits(tmp_path):
    mask, output = SecretMask(["CANARY/with/slashes"]), Output(tmp_path)
    output.write(b"x" * 999 + b"CANARY%2Fwith%2Fslashes end")
    assert mask.tail(output, 10) == "*** end"
    assert mask.hide_in("got CANARY%2Fwith%2Fsl…") == "got ***…"


@pytest.mark.usefixtures("sandbox")
def test_no_report_and_no_offered_entry_holds_a_passed_value(monkeypatch):
    monkeypatch.setenv("TOKEN", "canary-12345678-tail")
    script = """
        import base64, os, socket
        token = os.environ["TOKEN"]
        open(f"{token}.log", "w")
        for name in (f"{token}.api.invalid", f"{token}.invalid"):
            try: socket.gethostbyname(name)
            except OSError: pass
        raise SystemExit(base64.b64encode(f"user:{token}".encode()).decode())
    """
    result = run_tests(script, "--pass-env", "TOKEN", cases=[{"skip_unless_env": ["TOKEN"]}])
    [case] = result["cases"]
    assert [v["entry"] for v in case["violations"]] == ["$WORKDIR/*.log", "**.api.invalid", ""]
    assert case["stderr_tail"] == "dXNlcjp***\n"
    assert "canary" not in json.dumps(result)
