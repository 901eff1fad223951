"""What the tests' own HTTP servers share."""

import threading


class Serving:
    """Runs its `server` on a thread for the length of a `with` block."""

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()
