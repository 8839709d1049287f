# SPDX-License-Identifier: MIT
"""Serves the current folder on 127.0.0.1, prints its port, and logs to the file "requests".

It is a process of its own because pyarrow makes some requests while it holds the GIL.
"""

import contextlib
import http.server
import json
import re
import urllib.parse
from pathlib import Path


class Store(http.server.BaseHTTPRequestHandler):
    """As much of S3, and of Cloud Storage's JSON interface, as reading an object takes."""

    def do_GET(self):
        url = urllib.parse.urlsplit(self.path)
        name = urllib.parse.unquote(url.path).rpartition("/")[2]
        path = Path(name)
        with open("requests", "a") as log:
            print(self.headers["Authorization"], file=log)
        if not path.is_file():
            return self.reply(404, b"")
        data = path.read_bytes()
        if url.path.startswith("/storage/") and "alt=media" not in url.query:
            about = {"bucket": "bucket", "name": name, "size": str(len(data)), "generation": "1"}
            return self.reply(200, json.dumps(about).encode())
        if not self.headers["Range"]:
            return self.reply(200, data)
        first, last = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers["Range"]).groups()
        first, end = int(first), min(int(last or len(data)) + 1, len(data))
        self.reply(206, data[first:end], f"bytes {first}-{end - 1}/{len(data)}")

    do_HEAD = do_GET

    def reply(self, status, body, part=None):
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        if part:
            self.send_header("Content-Range", part)
        self.end_headers()
        if self.command == "GET":
            with contextlib.suppress(ConnectionError):  # a client may want only the start
                self.wfile.write(body)

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Store)
    print(server.server_port, flush=True)
    server.serve_forever()
