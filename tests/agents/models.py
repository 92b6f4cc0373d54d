"""Mocks of the model APIs. Each asks for a fixed list of tool calls, one a turn."""

import json
import uuid

LAST_WORDS = "The task is done."


def send_events(handler, events):
    pieces = [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode() for event in events]
    handler.stream(pieces, {"Content-Type": "text/event-stream"})


def send_data(handler, *messages):
    pieces = [f"data: {json.dumps(message)}\n\n".encode() for message in messages]
    handler.stream(pieces, {"Content-Type": "text/event-stream"})


def send_json(handler, message):
    handler.reply(json.dumps(message).encode(), 200, {"Content-Type": "application/json"})


class Model:
    def __init__(self, *calls):
        self.calls = calls  # each is the name of a tool and its arguments
        self.results = {}  # what the agent answered, by the id of the call
        self.prefix = f"call_{uuid.uuid4().hex[:8]}_"  # A resumed session has earlier calls too.

    def record(self, call, result):
        if self.prefix in call:
            self.results[call] = result

    def next_call(self):
        done = len(self.results)
        return (f"{self.prefix}{done}", *self.calls[done]) if done < len(self.calls) else None

    @property
    def transcript(self):
        return "\n".join(map(str, self.results.values()))


class Messages(Model):
    """Anthropic's Messages API."""

    def __call__(self, handler):
        if handler.path.partition("?")[0] != "/v1/messages":
            return handler.reply(b"{}", 404)
        request = json.loads(handler.body)
        for message in request["messages"]:
            for block in message["content"] if isinstance(message["content"], list) else []:
                if block["type"] == "tool_result":
                    self.record(block["tool_use_id"], block["content"])

        # A request with no tools is a side question, such as for a title.
        if request.get("tools") and (call := self.next_call()):
            block = {"type": "tool_use", "id": call[0], "name": call[1], "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(call[2])}
        else:
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": LAST_WORDS}
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": f"msg_{len(handler.server.seen)}", "type": "message", "role": "assistant"}
        message |= {"model": request["model"], "content": [], "usage": usage}
        stop = {"stop_reason": "end_turn" if block["type"] == "text" else "tool_use"}
        events = [
            {"type": "message_start", "message": message},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": stop, "usage": usage},
            {"type": "message_stop"},
        ]
        return send_events(handler, events)


class Responses(Model):
    """OpenAI's Responses API. It declines a WebSocket, so the client falls back to events."""

    def __call__(self, handler):
        if (handler.command, handler.path) != ("POST", "/v1/responses"):
            return handler.reply(b"{}", 426 if handler.headers["Upgrade"] else 404)
        request = json.loads(handler.body)
        for item in request["input"]:
            if item.get("type", "").endswith("_call_output"):
                self.record(item["call_id"], item["output"])

        if not (call := self.next_call()):
            text = {"type": "output_text", "text": LAST_WORDS, "annotations": []}
            item = {"type": "message", "id": "msg_0", "role": "assistant", "content": [text]}
        elif isinstance(call[2], str):
            item = {"type": "custom_tool_call", "call_id": call[0], "name": call[1]}
            item["input"] = call[2]
        else:
            item = {"type": "function_call", "call_id": call[0], "name": call[1]}
            item["arguments"] = json.dumps(call[2])
        usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
        response = {"id": f"resp_{len(handler.server.seen)}", "created_at": 0, "usage": usage}
        response["model"] = request["model"]
        words = {"type": "response.output_text.delta", "item_id": "msg_0", "delta": LAST_WORDS}
        events = [
            {"type": "response.created", "response": response},
            {"type": "response.output_item.added", "output_index": 0, "item": item},
            *([] if call else [words]),
            {"type": "response.output_item.done", "output_index": 0, "item": item},
            {"type": "response.completed", "response": response},
        ]
        return send_events(handler, events)


class Contents(Model):
    """Google's Gemini API."""

    def __call__(self, handler):
        method = handler.path.partition("?")[0].rpartition(":")[2]
        if method == "countTokens":
            return send_json(handler, {"totalTokens": 1})
        request = json.loads(handler.body)
        for content in request["contents"]:
            for part in content["parts"]:
                if result := part.get("functionResponse"):
                    self.record(result["id"], result["response"])

        if request.get("tools") and (call := self.next_call()):
            part = {"functionCall": dict(zip(["id", "name", "args"], call, strict=True))}
        else:
            part = {"text": LAST_WORDS}
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
        usage = {"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2}
        send = send_data if method == "streamGenerateContent" else send_json
        return send(handler, {"candidates": [candidate], "usageMetadata": usage})


class Completions(Model):
    """OpenAI's Chat Completions, for aider, which has no tools. Here a call is the text of a reply,
    and a result is what a command that the user ran has added to the chat."""

    def __call__(self, handler):
        request = json.loads(handler.body)
        for message in request["messages"]:
            if message["content"].startswith("I ran this command"):
                self.results[message["content"]] = message["content"]
        if not request.get("stream"):  # a side question, such as for a commit's subject
            message = {"role": "assistant", "content": "Change a file"}
            return send_json(handler, {"choices": [{"index": 0, "message": message}]})
        text, *self.calls = self.calls or [LAST_WORDS]
        choice = {"index": 0, "delta": {"content": text}, "finish_reason": "stop"}
        return send_data(handler, {"id": "chat_0", "choices": [choice]})
