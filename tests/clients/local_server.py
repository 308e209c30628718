"""Send the official SDKs through `context-mode run` to a real llama.cpp server.

    llama-server -m model.gguf -c 1024 --port 8080 &
    context-mode run --upstream http://localhost:8080/v1 -- python THIS_FILE

The history is about three times that window, which the proxy has to ask for.
"""

import anthropic
import openai

_REPLY_TOKENS = 16


def _history():
    history = [
        {"role": "user", "content": "My order number is A-1042."},
        {"role": "assistant", "content": "Noted."},
    ]
    for day in range(70):
        question = f"Tell me about the weather on day {day} of the trip."
        answer = f"Day {day} is mild, with some cloud in the morning and sun later."
        history.append({"role": "user", "content": question})
        history.append({"role": "assistant", "content": answer})
    return [*history, {"role": "user", "content": "What is my order number?"}]


def _messages(history):
    client = anthropic.Anthropic(api_key="none")
    asked = {"model": "local", "max_tokens": _REPLY_TOKENS, "messages": history}
    with client.messages.stream(**asked) as stream:
        return "".join(stream.text_stream)


def _responses(history):
    # llama.cpp refuses an assistant's item that has no type.
    items = [{"type": "message", **message} for message in history]
    events = openai.OpenAI(api_key="none").responses.create(
        model="local", max_output_tokens=_REPLY_TOKENS, input=items, stream=True
    )
    deltas = [each for each in events if each.type == "response.output_text.delta"]
    return "".join(each.delta for each in deltas)


def _chat(history):
    completion = openai.OpenAI(api_key="none").chat.completions.create(
        model="local", max_tokens=_REPLY_TOKENS, messages=history
    )
    return completion.choices[0].message.content


if __name__ == "__main__":
    for ask in (_messages, _responses, _chat):
        answer = ask(_history())
        assert answer.strip(), f"{ask.__name__} said nothing"
        print(f"{ask.__name__.lstrip('_')}: {answer!r}")
