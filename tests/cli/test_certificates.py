"""Which certificates are trusted, by a server on loopback that signed its own."""

import functools
import http.server
import ssl
import subprocess
import threading

import pytest

from checkpoints import write_tiny_model

FILES = ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"]


@pytest.fixture(scope="module")
def trusted(tmp_path_factory):
    """A folder with the certificate, as ca.pem and under its hash."""
    folder = tmp_path_factory.mktemp("trusted")
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out ca.pem"
    for words in (f"{request} -subj /CN=test -addext subjectAltName=IP:127.0.0.1", "rehash ."):
        subprocess.run(["openssl", *words.split()], cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="module")
def address(trusted, tmp_path_factory):
    model = write_tiny_model(tmp_path_factory.mktemp("served") / "tiny")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=model)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(trusted / "ca.pem", trusted / "key")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"https://127.0.0.1:{server.server_port}/model.safetensors"
        server.shutdown()


@pytest.fixture(autouse=True)
def no_named_certificates(weigh):
    for name in (*FILES, "SSL_CERT_DIR"):
        weigh.env.pop(name, None)


@pytest.mark.parametrize("name", [*FILES, "SSL_CERT_DIR"])
def test_a_variable_names_them(weigh, address, trusted, name):
    place = trusted / "ca.pem" if name in FILES else trusted
    assert weigh.json("inspect", address, env={name: str(place)})["parameters"]["total"] > 0


@pytest.mark.parametrize("env", [{}, {"SSL_CERT_FILE": "/no/such/file"}])
def test_any_other_is_refused_with_the_next_step(weigh, address, env):
    said = weigh.error("inspect", address, env=env)
    assert "cannot be verified" in said and "SSL_CERT_FILE" in said
