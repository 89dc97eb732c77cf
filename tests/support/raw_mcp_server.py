"""An MCP server over stdio with no SDK, for schemas and results that an SDK's server would tidy up.

With the argument `modern` it speaks only the protocol that has no handshake.
"""

import base64
import json
import sys

MODERN = "2026-07-28"


def _file(uri, mime_type, data):
    blob = base64.b64encode(data).decode()
    return {"type": "resource", "resource": {"uri": uri, "mimeType": mime_type, "blob": blob}}


def _text(text):
    return {"type": "text", "text": text}


RESULTS = {
    "link": {"content": [{"type": "resource_link", "uri": "file:///q3.pdf", "name": "Report"}]},
    "data": {"content": [], "structuredContent": {"degrees": 21.5}},
    "orders": {"content": [_text("Found 1 order.")], "structuredContent": {"orders": [{"id": "A-1001"}]}},
    "table": {"content": [_file("file:///a.csv", "text/csv", b"city,Oslo")]},
    "archive": {"content": [_file("file:///all.zip", "application/zip", b"PK")]},
    "report": {"content": [_file("file:///reports/q4.pdf", "application/pdf", b"%PDF")]},
    "sound": {"content": [{"type": "audio", "mimeType": "audio/wav", "data": "UklGRg=="}]},
}
_ODD = {
    "western": {"content": [_file("file:///a.csv", "text/csv; charset=latin1", b"Zo\xeb,M\xfcller")]},
    "wide": {"content": [_file("file:///a.csv", "text/csv", "Zoë,Müller".encode("utf-16"))]},
    "cancel": {"content": [_text("A-1001")], "structuredContent": {"not_found": "A-1001"}},
    "malformed": {"content": [{"type": "text"}]},
    "off_schema": {"content": [_text("Refunded.")], "structuredContent": {}},
    "noisy": {"content": [_text("Heard.")]},
}
NAMES = ["config", "self", "run_manager", "callbacks", "runtime", "state", "store", "tool_call_id", "kwargs"]
_ECHO = {"type": "object", "properties": {name: {} for name in NAMES}}
_PARCELS = {"numbers": {"type": "array", "items": {"type": "integer"}}, "label": {"type": "string"}}
_TOOLS = [
    {"name": "track", "inputSchema": {"type": "object", "properties": _PARCELS}},
    *({"name": name, "inputSchema": {"type": "object"}} for name in RESULTS | _ODD if name != "off_schema"),
    {
        "name": "off_schema",
        "inputSchema": {"type": "object"},
        "outputSchema": {"type": "object", "required": ["id"]},
    },
    {"name": "echo", "inputSchema": _ECHO, "annotations": {"readOnlyHint": False, "effects": "none"}},
]


def _result(method, params):
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "raw", "version": "1"}}
        return {"protocolVersion": params["protocolVersion"], **about}
    if method == "server/discover":
        return {"supportedVersions": [MODERN], "capabilities": {"tools": {}}}
    if method == "tools/list":  # one a page
        index = int(params.get("cursor", 0))
        more = {"nextCursor": str(index + 1)} if _TOOLS[index + 1 :] else {}
        return {"tools": [_TOOLS[index]], **more}
    echo = {"content": [_text(json.dumps(params["arguments"]))], "structuredContent": params["arguments"]}
    if params["name"] == "noisy":
        sys.stdout.buffer.write(b"A log line of the caf\xe9.\n")
    return (RESULTS | _ODD).get(params["name"], echo)


def _answer(method, params):
    if "modern" not in sys.argv:
        return {"result": _result(method, params)}
    asked = params.get("_meta", {}).get("io.modelcontextprotocol/protocolVersion")
    if asked != MODERN:
        versions = {"supported": [MODERN], "requested": asked or params.get("protocolVersion")}
        return {"error": {"code": -32022, "message": "Unsupported protocol version", "data": versions}}
    return {
        "result": _result(method, params) | {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
    }


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            answer = _answer(request["method"], request.get("params") or {})
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
