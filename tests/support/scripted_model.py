"""An OpenAI-compatible server on loopback whose replies and faults a test sets."""

import json
import re
import select
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def prompt_text(body):
    """All the text in a request's messages."""
    contents = [message.get("content") or "" for message in body["messages"]]
    return "\n".join(c if isinstance(c, str) else "".join(part.get("text", "") for part in c) for c in contents)


class ScriptedModel:
    """Use as a context manager. A fault stays in force until it is unset or `reset` is called."""

    def __init__(self, reply=None, port=0):
        self._first_reply = reply or (lambda body: "This is a scripted reply.")
        self._server = _Server(("127.0.0.1", port), _Exchange)
        self._server.model = self
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}/v1"
        self.stopped = False
        self.reset()

    def reset(self):
        self.requests = []  # the bodies received
        self.headers = []  # and their headers
        self.abandoned = []  # the bodies whose client went away before the reply ended
        self.reply = self._first_reply  # body -> text
        self.tool_calls = []  # (name, arguments as JSON text), sent instead of text
        self.finish_reason = None  # such as "length"
        self.cached_tokens = None
        self.status = 200  # anything else is sent with an OpenAI error body
        self.retry_after = None
        self.cut = False  # drops the connection halfway through the reply
        self.hang_ups = 0  # how many requests to drop unanswered, as on a stale connection
        self.raw = None  # bytes to send as the whole body
        self.hold = None  # a threading.Event that the reply waits for before it starts
        self.hold_midway = None  # and one that a stream waits for after its first word
        self.healthy = True  # whether GET /v1/models succeeds
        self.keeps_alive = False  # whether a connection stays open after a reply

    @property
    def calls(self):
        return len(self.requests)

    @property
    def cancelled(self):
        return len(self.abandoned)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.stopped = True
        self._server.shutdown()
        self._server.server_close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024


class _Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    @property
    def model(self):
        return self.server.model

    def log_message(self, *arguments):
        pass

    def do_GET(self):
        listing = {"object": "list", "data": [{"id": "scripted", "object": "model", "created": 0, "owned_by": "test"}]}
        self._send(200 if self.model.healthy else 503, json.dumps(listing).encode())

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.model.headers.append(self.headers)
        self.model.requests.append(body)
        try:
            self._wait_for(self.model.hold)
            self._answer(body)
        except ConnectionError:
            self.model.abandoned.append(body)
            self.close_connection = True

    def _answer(self, body):
        model = self.model
        if model.hang_ups:
            model.hang_ups -= 1
            self.close_connection = True
        elif model.raw is not None:
            self._send(model.status, model.raw)
        elif model.status != 200:
            error = {"message": f"scripted {model.status}", "type": "scripted_error", "param": None, "code": None}
            self._send(model.status, json.dumps({"error": error}).encode())
        elif body.get("stream"):
            self._stream(_Script(model, body))
        else:
            self._send(200, json.dumps(_Script(model, body).completion()).encode(), cut=model.cut)

    def _wait_for(self, event):
        while event and not event.wait(0.02):
            # The request has been read in full, so the socket is readable only once the client has closed it.
            if self.model.stopped or select.select([self.connection], [], [], 0)[0]:
                raise ConnectionAbortedError

    def _start(self, status, headers):
        self.send_response(status)
        retry = {} if self.model.retry_after is None else {"Retry-After": self.model.retry_after}
        connection = "keep-alive" if self.model.keeps_alive else "close"
        for name, value in {"Connection": connection, **headers, **retry}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def _send(self, status, data, cut=False):
        self._start(status, {"Content-Type": "application/json", "Content-Length": len(data)})
        self.wfile.write(data[: len(data) // 2] if cut else data)

    def _stream(self, script):
        self._start(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        opening, pieces, closing = script.chunks()
        for chunk in opening + pieces[:1]:
            self._event(json.dumps(chunk))
        self._wait_for(self.model.hold_midway)
        if self.model.cut:
            return
        for chunk in pieces[1:] + closing:
            self._event(json.dumps(chunk))
        self._event("[DONE]")
        self.wfile.write(b"0\r\n\r\n")

    def _event(self, data):
        event = f"data: {data}\n\n".encode()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(event), event))


class _Script:
    """One reply, as a completion or as chunks. A token is a word."""

    def __init__(self, model, body):
        self.body = body
        self.indexes = range(body.get("n") or 1)
        self.calls = [
            {"id": f"call_{number}", "type": "function", "function": {"name": name, "arguments": arguments}}
            for number, (name, arguments) in enumerate(model.tool_calls)
        ]
        self.text = None if self.calls else model.reply(body)
        self.finish = model.finish_reason or ("tool_calls" if self.calls else "stop")
        self.identity = {"id": f"chatcmpl-{model.calls}", "created": int(time.time()), "model": body.get("model")}
        read, written = len(prompt_text(body).split()), len((self.text or "").split())
        self.usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
        if model.cached_tokens is not None:
            self.usage["prompt_tokens_details"] = {"cached_tokens": model.cached_tokens}

    def completion(self):
        message = {"role": "assistant", "content": self.text} | ({"tool_calls": self.calls} if self.calls else {})
        choices = [{"index": index, "message": message, "finish_reason": self.finish} for index in self.indexes]
        return self.identity | {"object": "chat.completion", "choices": choices, "usage": self.usage}

    def chunks(self):
        """Those before the reply's content, those that carry it, and those after it."""
        closing = self._for_each_choice({}, self.finish)
        if (self.body.get("stream_options") or {}).get("include_usage"):
            closing.append(self._chunk([]) | {"usage": self.usage})
        pieces = [chunk for delta in self._deltas() for chunk in self._for_each_choice(delta)]
        return self._for_each_choice({"role": "assistant", "content": ""}), pieces, closing

    def _deltas(self):
        yield from ({"content": word} for word in re.findall(r"\s*\S+|\s+", self.text or ""))
        for index, call in enumerate(self.calls):
            yield {"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]}
            for piece in re.findall(r".{1,5}", call["function"]["arguments"], re.DOTALL):
                yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}

    def _for_each_choice(self, delta, finish=None):
        return [self._chunk([{"index": index, "delta": delta, "finish_reason": finish}]) for index in self.indexes]

    def _chunk(self, choices):
        return self.identity | {"object": "chat.completion.chunk", "choices": choices}
