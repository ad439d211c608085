"""Secrets that programs have to escape: the host gets what it would get without a mask."""
import base64
import json
import re
from urllib.parse import parse_qs, quote

import pytest
from hosts import mask

URL = "https://a.example.test/"
SECRETS = ["made+up/s3cret==", "made&up=100%41", 'made"up\\n', "made\nup+line", "made/up/s3cret="]


@pytest.mark.parametrize("secret", SECRETS)
def test_a_secret_is_escaped_as_its_stand_in_was_and_masked_so_too(w, net, secret):
    def echo(request):
        request.reply(" ".join([quote(secret, safe=""), json.dumps(secret),
                                json.dumps(secret).replace("/", "\\/")]).encode())
    server = net.https(echo)
    mask(w, injectHosts=["a.example.test"])
    dump = "python3 -Sc 'import json, os; print(json.dumps(os.environ[\"TOK\"]))'"
    shown = w.ok(f'curl -fsS {URL} --data-urlencode "k=$TOK" --next {URL} --data-binary "$TOK" '
                 f'--next {URL} --json "$({dump})"', env={"TOK": secret})
    form, raw, document = (request.body.decode() for request in server.requests)
    assert parse_qs(form) == {"k": [secret]} and raw == secret and json.loads(document) == secret
    assert "made" not in shown and shown.count("fake_value_") == 9


def recase(text, change):
    return re.sub(r"(?<=%)\w\w|(?<=\\u)\w{4}", lambda digits: change(digits[0]), text)


@pytest.mark.parametrize("secret", ["made+up/s3cret==", "made<&>\x1b\u00e9", "made%2fup%3D"])
def test_an_echo_is_masked_with_hex_digits_of_either_case(w, net, secret):
    plain = json.dumps(secret, ensure_ascii=False)
    forms = [secret, quote(secret, safe=""), quote(secret), plain, json.dumps(secret),
             *(re.sub(signs, lambda sign: f"\\u{ord(sign[0]):04x}", plain)
               for signs in ("[+]", "[<>&]"))]
    echoes = [recase(form, change) for form in forms for change in (str.lower, str.upper)]
    net.https(lambda request: request.reply(" ".join([*echoes, "other%2f%2F"]).encode()))
    mask(w, injectHosts=["a.example.test"])
    shown = w.ok(f"curl -fsS {URL}", env={"TOK": secret})
    assert "made" not in shown and shown.count("fake_value_") == len(echoes)
    assert shown.endswith(" other%2f%2F")


def test_a_stand_in_with_small_hex_digits_is_sent_as_the_secret(w, net):
    server = net.https()
    mask(w, injectHosts=["a.example.test"])
    w.ok(f'curl -fsS {URL} -d "k=${{TOK/+/%2b}}"', env={"TOK": "made+up/s3cret"})
    assert server.requests[0].body == b"k=made%2bup%2fs3cret"


@pytest.mark.parametrize("stored, extract, login", [
    ("https://u:made%40up%2F1@a.example.test/", "u:(.*)@", "$(cat key)"),
    ('"made@up\\/1"', '"(.*)"',
     f"""{URL} -u "u:$(python3 -Sc 'import json; print(json.load(open("key")))')" """)])
def test_a_secret_that_is_stored_escaped_arrives_as_the_client_reads_it(w, net, stored, extract,
                                                                        login):
    server = net.https()
    mask(w, path=str(w.write("key", stored)), extract=extract, injectHosts=["a.example.test"])
    assert "made" not in w.ok(f"cat key; curl -fsS {login}")
    assert base64.b64decode(server.requests[0].headers["Authorization"][6:]) == b"u:made@up/1"


def test_a_variables_final_line_break_is_no_part_of_the_secret(w, net):
    server = net.https()
    mask(w, injectHosts=["a.example.test"])
    w.ok(f'curl -fsS {URL} -H "X-Key: $(echo $TOK)" --data-binary "$TOK"', env={"TOK": "made-up\n"})
    assert (server.requests[0].headers["X-Key"], server.requests[0].body) \
        == ("made-up", b"made-up\n")
