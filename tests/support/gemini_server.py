"""A mock of Gemini's generateContent, which wants its thought signatures back."""

import base64

from loopback import Server, halves, require

_STATUSES = {400: "INVALID_ARGUMENT", 401: "UNAUTHENTICATED", 429: "RESOURCE_EXHAUSTED"}


class GeminiServer(Server):
    provider = "google_genai"

    def __init__(self, respond):
        super().__init__(respond)
        self.signatures = set()
        self.own_calls = []

    def read(self, request):
        request.model, _, method = request.path.rpartition("/")[2].partition(":")
        request.streams = method.startswith("stream")
        request.tools = [f["name"] for tool in request.get("tools", []) for f in tool["functionDeclarations"]]
        request.schema = request.get("generationConfig", {}).get("responseJsonSchema")

    def check(self, request):
        """Stricter than Gemini: only another model's call may have a stand-in for its signature."""
        waiting, previous, contents = [], None, request["contents"]
        spoken = [i for i, c in enumerate(contents) if c["role"] == "user" and "text" in c["parts"][0]]
        for index, content in enumerate(contents):
            parts = content.get("parts")
            require(parts, "contents.parts must not be empty.")
            results = [part["functionResponse"]["name"] for part in parts if "functionResponse" in part]
            require(
                results == waiting, "The number of function response parts must equal that of function calls."
            )
            calls = [part for part in parts if "functionCall" in part]
            if calls:
                require(
                    previous == "user", "A function call turn must come right after a user or response turn."
                )
                signature, made = calls[0].get("thoughtSignature"), calls[0]["functionCall"]
                excused = (made["name"], made.get("args")) not in self.own_calls and (
                    signature or index < spoken[-1]
                )
                require(
                    signature in self.signatures or excused, "Function call is missing a thought_signature."
                )
            for part in parts:
                require(
                    not part.get("thought") or part.get("thoughtSignature") in self.signatures,
                    "Corrupted thought signature.",
                )
                kind = (part.get("inlineData") or {}).get("mimeType", "")
                require("svg" not in kind and "zip" not in kind, f"Unsupported MIME type: {kind}")
            waiting, previous = [part["functionCall"]["name"] for part in calls], content["role"]
        require(previous == "user", "Requests must end with a user turn.")

    def error(self, request, failure):
        code = 503 if failure.status == 200 else failure.status
        return {
            "error": {"code": code, "message": failure.message, "status": _STATUSES.get(code, "UNAVAILABLE")}
        }

    def whole(self, request, reply, number):
        parts = [{"text": text} for text in halves(reply.text)]
        calls = [{"functionCall": {"name": name, "args": arguments}} for name, arguments, _ in reply.calls]
        if calls:
            calls[0]["thoughtSignature"] = base64.urlsafe_b64encode(f"thought {number:04}".encode()).decode()
            self.own_calls.append(reply.calls[0][:2])
            self.signatures.add(calls[0]["thoughtSignature"])
        finish = {"length": "MAX_TOKENS", "refusal": "SAFETY"}.get(reply.stop, "STOP")
        candidate = {"content": {"role": "model", "parts": parts + calls}, "finishReason": finish}
        usage = {
            "promptTokenCount": request.tokens,
            "cachedContentTokenCount": reply.cached,
            "candidatesTokenCount": 20,
            "totalTokenCount": request.tokens + 20,
        }
        return {
            "candidates": [candidate],
            "modelVersion": request.model,
            **({"usageMetadata": usage} if reply.usage else {}),
        }

    def events(self, request, reply, number):
        whole = self.whole(request, reply, number)
        candidate = whole["candidates"][0]
        chunks = [
            {"candidates": [{"content": {"role": "model", "parts": [p]}}]}
            for p in candidate["content"]["parts"]
        ]
        return [
            *chunks,
            {**whole, "candidates": [{**candidate, "content": {"role": "model", "parts": [{"text": ""}]}}]},
        ]
