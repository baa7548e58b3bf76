"""What is made of each real client's errors."""

import json
import ssl
import subprocess
import threading

import pytest

from paced import http
from tests import needs
from tests.http_retry.clients import error_of, general_clients, with_aiohttp
from tests.http_retry.conftest import Scripted
from tests.servers import free_port
from tests.stores.watching import elsewhere

AMBIGUOUS = [(500,), (502,), (503,), (504,), "hang up", "cut short", "hang"]


@pytest.fixture
def plan(server, call):
    def plan(*answers, retry=None, **request):
        server.script = list(answers) * (1 + (answers == ("hang up",)))  # aiohttp repeats a GET once itself
        error = error_of(call, server.url, timeout=0.3 if "hang" in answers else 10, **request)
        return (retry or http.retry()).plan(error, 1)

    return plan


@pytest.mark.parametrize("status", [429, 403, 503, 529])
def test_retry_after_pauses_everyone(plan, status):
    assert plan((status, {"Retry-After": 7})) == (True, 7, True, "")


def test_a_throttle_without_a_time_backs_off(plan):
    again, wait, throttled, _ = plan((429,))
    assert (again, throttled) == (True, True)
    assert 0.25 <= wait <= 0.5


def test_ordinary_refusals_are_final(plan):
    for status in (400, 401, 402, 403, 404, 409, 422, 501):
        assert plan((status, {"X-RateLimit-Remaining": 9, "X-RateLimit-Reset": 5})) == (False, 0, False, "")
    assert not plan((404, {"Retry-After": 1})).again


def test_the_servers_own_advice_is_taken(plan):
    assert not plan((429, {"x-should-retry": "false"})).again
    assert not plan((500, {"x-should-retry": "false"})).again
    assert plan((409, {"x-should-retry": "true"})).again


@pytest.mark.parametrize(
    "error", [{"code": "insufficient_quota"}, {"details": {"error_code": "enforced_spend_limit_reached"}}]
)
def test_an_exhausted_account_is_final(plan, call, error):
    body_is_gone = call is with_aiohttp  # see test_streams for the way round
    assert plan((429, {}, json.dumps({"error": error}).encode())).again == body_is_gone


def test_githubs_secondary_limit_waits_a_minute(plan, call):
    found = plan((403, {}, b'{"message": "You have exceeded a secondary rate limit."}'))
    assert found[:3] == ((False, 0, False) if call is with_aiohttp else (True, 60, True))


def test_an_absurd_wait_fails_with_the_figure(plan):
    again, _, throttled, note = plan((429, {"Retry-After": 86400}))
    assert (again, throttled) == (False, False)
    assert "86400 s" in note
    assert plan((429, {"Retry-After": 86400}), retry=http.retry(max_wait=90_000)).wait == 86400


@pytest.mark.parametrize("fault", AMBIGUOUS, ids=str)
def test_passing_faults_are_retried_without_pausing_others(plan, fault):
    again, _, throttled, _ = plan(fault)
    assert (again, throttled) == (True, False)


def test_a_refused_connection_is_retried(call):
    error = error_of(call, f"http://127.0.0.1:{free_port()}")
    assert http.retry(idempotent=False).plan(error, 1).again


@general_clients
@pytest.mark.parametrize("fault", AMBIGUOUS, ids=str)
def test_a_post_that_may_have_taken_effect_is_not_repeated(plan, fault):
    again, _, _, note = plan(fault, method="POST")
    assert not again
    assert "POST request may already have taken effect" in note


@general_clients
def test_a_post_that_was_turned_away_or_is_marked_harmless_is_repeated(plan):
    for answer in [(429,), (408,), (503, {"Retry-After": 1})]:
        assert plan(answer, method="POST").again
    for fault in [(500,), "hang up"]:
        assert plan(fault, method="POST", headers={"Idempotency-Key": "1"}).again
        assert plan(fault, method="POST", retry=http.retry(idempotent=True)).again
        assert plan(fault, method="PUT").again


@general_clients
@pytest.mark.parametrize("then", [(429, {"Retry-After": 1}), (500,)], ids=str)
def test_a_post_that_was_answered_with_a_redirect_has_taken_effect(plan, server, then):
    found = plan((303, {"Location": "/receipt"}), then, method="POST")
    assert server.methods == ["POST", "GET"]
    assert (found.again, found.throttled) == (False, then[0] == 429)


def test_idempotent_false_repeats_only_what_was_turned_away(plan):
    careful = http.retry(idempotent=False)
    assert [plan(answer, retry=careful).again for answer in [(500,), (429,)]] == [False, True]


@pytest.fixture(scope="module")
def self_signed(tmp_path_factory):
    pem = tmp_path_factory.mktemp("tls") / "server.pem"
    openssl = [
        needs.program("openssl", "apt-get install openssl"),
        "req",
        "-x509",
        "-nodes",
        "-subj",
        "/CN=x",
    ]
    subprocess.run(
        [*openssl, "-newkey", "rsa:2048", "-keyout", pem, "-out", pem], check=True, capture_output=True
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    with Scripted() as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.005,)).start()
        yield server.url.replace("http", "https")
        server.shutdown()


def test_a_bad_certificate_is_final(call, self_signed):
    assert http.retry(idempotent=True).plan(error_of(call, self_signed), 1) == (False, 0, False, "")


@general_clients
def test_a_bad_url_is_final(call):
    assert not http.retry(idempotent=True).plan(error_of(call, "htp://127.0.0.1"), 1).again


def test_other_errors_are_final_even_while_handling_a_passing_one():
    bug = KeyError("id")
    bug.__context__ = ConnectionRefusedError()
    for error in (bug, ValueError(), FileNotFoundError()):
        assert not http.retry(idempotent=True).plan(error, 1).again


def test_a_fault_whose_request_is_unknown_is_repeated_only_if_declared_harmless():
    assert "idempotent=True" in http.retry().plan(ConnectionResetError(), 1).note
    assert http.retry(idempotent=True).plan(ConnectionResetError(), 1).again


def test_bad_arguments():
    with pytest.raises(TypeError, match="idempotent='yes'"):
        http.retry(idempotent="yes")
    with pytest.raises(ValueError, match="attempts=0"):
        http.retry(attempts=0)


def test_no_client_is_imported():
    code = """
        import paced
        paced.http.retry().plan(ConnectionError(), 1)
        print({"requests", "httpx", "aiohttp", "urllib.request", "openai", "anthropic"} & set(sys.modules))
    """
    assert elsewhere(code) == "set()"
