"""An MCP server over stdio with no SDK, for schemas and results that an SDK's server would tidy up."""

import base64
import json
import sys


def _file(uri, mime_type, data):
    blob = base64.b64encode(data).decode()
    return {"type": "resource", "resource": {"uri": uri, "mimeType": mime_type, "blob": blob}}


RESULTS = {
    "link": {"content": [{"type": "resource_link", "uri": "file:///q3.pdf", "name": "Report"}]},
    "data": {"content": [], "structuredContent": {"degrees": 21.5}},
    "table": {"content": [_file("file:///a.csv", "text/csv", b"city,Oslo")]},
    "archive": {"content": [_file("file:///all.zip", "application/zip", b"PK")]},
    "sound": {"content": [{"type": "audio", "mimeType": "audio/wav", "data": "UklGRg=="}]},
}


def _answer(method, params):
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "raw", "version": "1"}}
        return {"protocolVersion": params["protocolVersion"], **about}
    if method == "tools/list":  # one a page
        index, names = int(params.get("cursor", 0)), list(RESULTS)
        more = {"nextCursor": str(index + 1)} if names[index + 1 :] else {}
        return {"tools": [{"name": names[index], "inputSchema": {"type": "object"}}], **more}
    return RESULTS[params["name"]]


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            result = _answer(request["method"], request.get("params") or {})
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
