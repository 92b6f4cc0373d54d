"""Mocks of the two model APIs. Each asks for a fixed list of tool calls, one a turn."""

import json

LAST_WORDS = "The task is done."


def send_events(handler, events):
    pieces = [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode() for event in events]
    handler.stream(pieces, {"Content-Type": "text/event-stream"})


class Model:
    def __init__(self, *calls):
        self.calls = calls  # each is the name of a tool and its arguments
        self.results = {}  # what the agent answered, by the id of the call

    def next_call(self):
        done = len(self.results)
        return (f"call_{done}", *self.calls[done]) if done < len(self.calls) else None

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
                    self.results[block["tool_use_id"]] = block["content"]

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
        for item in json.loads(handler.body)["input"]:
            if item.get("type", "").endswith("_call_output"):
                self.results[item["call_id"]] = item["output"]

        if not (call := self.next_call()):
            text = {"type": "output_text", "text": LAST_WORDS}
            item = {"type": "message", "id": "msg_0", "role": "assistant", "content": [text]}
        elif isinstance(call[2], str):
            item = {"type": "custom_tool_call", "call_id": call[0], "name": call[1]}
            item["input"] = call[2]
        else:
            item = {"type": "function_call", "call_id": call[0], "name": call[1]}
            item["arguments"] = json.dumps(call[2])
        response = {"id": f"resp_{len(handler.server.seen)}"}
        events = [
            {"type": "response.created", "response": response},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": response},
        ]
        return send_events(handler, events)
