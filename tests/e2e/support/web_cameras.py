"""An HTTP server on loopback whose answers a test scripts, byte by byte."""

import contextlib
import hashlib
import http.server
import re
import threading
import time

from cameras import HOST, PASSWORD, USERNAME


class Request(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.number = len(self.server.requests)
        self.server.requests.append(self.path)
        self.close_connection = True
        with contextlib.suppress(OSError):
            self.server.answer(self)

    def log_message(self, *_):
        pass

    def head(self, status=200, **headers):
        self.send_response(status)
        for name, value in {**headers, "Connection": "close"}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()

    def whole(self, data, cut=None, **headers):
        self.head(Content_Length=len(data), **headers)
        self.wfile.write(data[:cut])

    def ranged(self, data, most=None, cut=None):
        start = int(re.match(r"bytes=(\d+)-", self.headers["Range"])[1])
        part = data[start:][:most]
        place = f"bytes {start}-{start + len(part) - 1}/{len(data)}"
        self.whole(part, cut, status=206, Content_Range=place)

    def stream(self, parts, pause=0, framing="chunked", ends=False, **headers):
        """`framing` is "chunked", "close", or a length to claim."""
        framings = {"chunked": {"Transfer_Encoding": "chunked"}, "close": {}}
        self.head(**framings.get(framing, {"Content_Length": framing}), **headers)
        start = time.monotonic()
        for index, part in enumerate(parts):
            time.sleep(max(0, start + index * pause - time.monotonic()))
            self.wfile.write(b"%x\r\n%s\r\n" % (len(part), part) if framing == "chunked" else part)
        if ends:
            self.wfile.write(b"0\r\n\r\n")

    def has_digest(self, nonce, algorithm):
        """Refuses the request unless it has the password."""

        def digest(*parts):
            name = algorithm.replace("-", "").lower()
            return hashlib.new(name, ":".join(parts).encode()).hexdigest()

        pairs = re.findall(r'(\w+)="?([^",]*)', self.headers.get("Authorization", ""))
        given = {"nc": "", "cnonce": "", "response": "", **dict(pairs)}
        login, target = digest(USERNAME, "door", PASSWORD), digest("GET", self.path)
        if given["response"] == digest(login, nonce, given["nc"], given["cnonce"], "auth", target):
            return True
        offer = f'Digest realm="door", nonce="{nonce}", qop="auth", algorithm={algorithm}'
        self.whole(b"", status=401, WWW_Authenticate=offer)
        return False


@contextlib.contextmanager
def serve(answer):
    """Gives the server, with its `url` and the `requests` that it has had."""
    with http.server.ThreadingHTTPServer((HOST, 0), Request) as server:
        server.answer, server.requests = answer, []
        server.url = f"http://{HOST}:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
