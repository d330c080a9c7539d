"""The MCP project's conformance suite, from npm. Its other scenarios need its own fixture tools."""

import http.client
import json
import os
import shutil
import socket
import subprocess
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import httpx2
import pytest

from tests.support.agents import gateway
from tests.support.remote import TlsProxy, code_on

pytestmark = pytest.mark.hosts

SUITE = "@modelcontextprotocol/conformance@0.2.0-alpha.12"
SCENARIOS = {
    "2025-11-25": "server-initialize ping tools-list dns-rebinding-protection",
    "2026-07-28": "server-stateless tools-list http-header-validation dns-rebinding-protection",
}
# These call tools that only the suite's own test server has.
NEED_FIXTURE_TOOLS = {
    "sep-2575-server-rejects-undeclared-capability",
    "sep-2575-missing-capability-http-400",
    "sep-2575-http-server-no-independent-requests-on-stream",
    "sep-2575-server-no-log-without-loglevel",
}


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    version = shutil.which("node") and subprocess.check_output(["node", "--version"], text=True)
    if not version or int(version[1:].split(".")[0]) < 22:
        pytest.skip("the conformance suite needs Node.js 22")
    folder = tmp_path_factory.mktemp("conformance")
    install = ["npm", "install", "--silent", "--ignore-scripts", "--prefix", folder, SUITE]
    subprocess.run(install, check=True)
    return folder / "node_modules" / ".bin" / "conformance"


@contextmanager
def with_token(url, token):
    """The suite cannot send a token. This adds it, and passes every other header on as it is."""

    class Forward(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            with closing(http.client.HTTPConnection(urlsplit(url).netloc)) as server:
                server.putrequest(self.command, self.path, skip_host=True)
                for header in [*self.headers.items(), ("Authorization", f"Bearer {token}")]:
                    server.putheader(*header)
                server.endheaders(body)
                reply = server.getresponse()
                self.send_response_only(reply.status)
                for header in [*reply.getheaders(), ("Connection", "close")]:
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(reply.read())

        do_GET = do_POST = do_DELETE = forward

    with ThreadingHTTPServer(("127.0.0.1", 0), Forward) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_port}/mcp"
        finally:
            proxy.shutdown()


@pytest.fixture(params=["daemon", "mcp-http", "public"])
def url(request, machine):
    options, token = [], machine.client.home.token()
    if request.param == "public":
        options = ["--public-url", "https://memory.example"]
        token = machine.client.new_token("suite", space="shared")["token"]
    with gateway(machine.env, *options) as own_port:
        served = machine.url if request.param == "daemon" else own_port
        with with_token(served, token) as proxied:
            yield proxied


@pytest.mark.parametrize("version", SCENARIOS)
def test_the_generic_scenarios_pass(suite, url, version, tmp_path):
    for scenario in SCENARIOS[version].split():
        results = tmp_path / scenario
        options = ["--url", url, "--scenario", scenario, "--spec-version", version, "-o", results]
        subprocess.run([suite, "server", *options], capture_output=True)
        (report,) = results.rglob("checks.json")
        checks = json.loads(report.read_bytes())
        faults = {
            check["id"]: check.get("errorMessage")
            for check in checks
            if check["status"] in ("FAILURE", "WARNING") and check["id"] not in NEED_FIXTURE_TOOLS
        }
        assert not faults, scenario
        assert any(check["status"] == "SUCCESS" for check in checks), scenario


def test_the_authorization_scenarios_pass_through_tls(suite, machine, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with (
        TlsProxy(tmp_path).running() as proxy,
        gateway(machine.env, "--public-url", proxy.url) as proxy.target,
        httpx2.Client(verify=proxy.trust, trust_env=False, follow_redirects=True) as browser,
    ):
        about = {"redirect_uris": [f"http://127.0.0.1:{port}/callback"]}
        own = browser.post(
            f"{proxy.url}/register", json=about | {"token_endpoint_auth_method": "none"}
        )
        options = ["--url", proxy.url, "--client-id", own.json()["client_id"], "-p", str(port)]
        options += ["--resource", f"{proxy.url}/mcp", "-o", tmp_path / "results"]
        env = os.environ | {"NODE_EXTRA_CA_CERTS": str(proxy.certificate)}
        command = [suite, "authorization", *options]
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as running:
            try:
                start = next(line for line in running.stdout if line.startswith(proxy.url))
                page = browser.get(start.strip())
                machine.client.approve_client(code_on(page.text), space="shared")
                browser.get(page.url)
                running.communicate()
            finally:
                running.kill()
    reports = (tmp_path / "results").rglob("checks.json")
    assert {c["id"]: c["status"] for each in reports for c in json.loads(each.read_bytes())} == {
        "authorization-server-metadata": "SUCCESS",
        "authorization-code-grant": "SUCCESS",
        # Client ID metadata documents would have ygg fetch a URL that a stranger names.
        "authorization-server-metadata-cimd": "WARNING",
    }
