import http.client
from urllib.parse import urlsplit
from wsgiref.util import setup_testing_defaults

import pytest

from cellcue.errors import CellcueError
from cellcue.pages.web import Guard, serve_page


def hello(environ, start_response):
    start_response("200 OK", [("Content-Type", "text/plain")])
    return [b"hello"]


def status_of(page, method="GET", **headers):
    connection = http.client.HTTPConnection(urlsplit(page.url).netloc, timeout=60)
    try:
        connection.request(method, "/", headers=headers)
        return connection.getresponse().status
    finally:
        connection.close()


def test_a_page_on_loopback_answers_only_to_its_own_name_and_origin():
    with serve_page(hello) as page:
        assert page.url.startswith("http://127.0.0.1:") and "token" not in page.url
        assert status_of(page) == status_of(page, Host="localhost:9000") == 200
        assert status_of(page, "POST", Origin=page.url.rstrip("/")) == 200
        assert status_of(page, Host="elsewhere.example") == 403
        assert status_of(page, "POST", Origin="http://elsewhere.example") == 403
        assert status_of(page, "POST", Origin="null") == 403
        with pytest.raises(CellcueError, match="another host or port"):
            serve_page(hello, port=urlsplit(page.url).port).__enter__()


def test_the_token_is_needed_once_and_then_travels_as_a_cookie():
    def ask(**environ):
        setup_testing_defaults(environ)
        answers = []
        Guard(hello, "secret")(
            environ, lambda status, headers, *_: answers.append((status, dict(headers)))
        )
        return answers[0]

    for query in ("", "token=wrong", "token=%C3%A9"):
        status, headers = ask(QUERY_STRING=query)
        assert status == "403 Forbidden" and "Set-Cookie" not in headers
    status, headers = ask(QUERY_STRING="token=secret")
    assert status == "200 OK"
    assert ask(HTTP_COOKIE=f"other=1; {headers['Set-Cookie'].split(';')[0]}")[0] == "200 OK"
