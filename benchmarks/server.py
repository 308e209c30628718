"""The proxy beside a direct call, against a test upstream on loopback.

    python benchmarks/server.py [turn] [streams] [cold] [memory] [live] [full] [growth]

It runs on Linux only, and all of it takes about ten minutes. The callers and the
upstream use aiohttp, which takes little of the CPU that they share with the proxy.
"""

import asyncio
import json
import multiprocessing
import os
import random
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median, quantiles
from typing import NamedTuple

import aiohttp
from aiohttp import web

BUDGET = 4000
TURNS = 200
STREAMS = 200
EVENTS = 40  # in one stream
EVENT_SECONDS = 0.1
CONVERSATIONS = 10_000
LIVE_CONVERSATIONS = 500
LIVE_MESSAGES = 1001
COLD_CONVERSATIONS = 40
SMALL_CACHE_MB = 100
MAX_SECONDS = 900  # for one measurement

ROUTES = {
    "chat": "/v1/chat/completions",
    "responses": "/v1/responses",
    "anthropic": "/v1/messages",
    "gemini": "/v1beta/models/gemini-2.5-pro:generateContent",
}
ROUTE = ROUTES["chat"]

_SUBJECTS = (
    "invoice router garden ticket release meeting backup report kitchen train hotel "
    "museum recipe parcel"
)
_SENTENCES = (
    "The {a} for the {b} is due on day {n}, so the {c} can wait until then.",
    "I looked at the {a} again and it still differs from the {b} by {n}.",
    "We could move the {a} before the {b}, although the {c} would take longer.",
    "Last time the {a} needed {n} minutes because nobody had checked the {b}.",
)


class Row(NamedTuple):
    label: str
    direct: str = ""
    proxy: str = ""


class Stream(NamedTuple):
    started_at: float
    first_event_at: float
    ended_at: float
    is_complete: bool


class Bench(NamedTuple):
    """A client, and the two URLs that it compares."""

    session: aiohttp.ClientSession
    direct: str
    proxy: str
    proxy_pid: int

    def speaking(self, api: str) -> "Bench":
        return self._replace(
            direct=self.direct.replace(ROUTE, ROUTES[api]),
            proxy=self.proxy.replace(ROUTE, ROUTES[api]),
        )

    async def time_call(self, url: str, body: bytes, key: str = "key") -> float:
        headers = {"authorization": f"Bearer {key}"}
        started_at = time.perf_counter()
        async with self.session.post(url, data=body, headers=headers) as response:
            await response.read()
        return time.perf_counter() - started_at

    async def time_stream(self, url: str, body: bytes) -> Stream:
        started_at = time.perf_counter()
        async with self.session.post(url, data=body) as response:
            received = await response.content.readany()
            first_event_at = time.perf_counter()
            received += await response.read()
        is_complete = received.count(b"data: ") == EVENTS + 1
        return Stream(started_at, first_event_at, time.perf_counter(), is_complete)

    def proxy_cpu_seconds(self) -> float:
        stat = Path(f"/proc/{self.proxy_pid}/stat").read_text()
        user_ticks, system_ticks = stat.rpartition(")")[2].split()[11:13]
        return (int(user_ticks) + int(system_ticks)) / os.sysconf("SC_CLK_TCK")

    def proxy_memory(self) -> str:
        pages = Path(f"/proc/{self.proxy_pid}/statm").read_text().split()[1]
        megabytes = int(pages) * os.sysconf("SC_PAGE_SIZE") / 1e6
        return f"{megabytes:.0f} MB"


def history(length: int, seed: int) -> list[dict[str, str]]:
    """Make up talk of about 35 tokens a message.

    Every other user message is a question, so recall has work to do.
    """
    chance = random.Random(seed)
    messages = []
    for index in range(length):
        a, b, c = chance.sample(_SUBJECTS.split(), 3)
        sentences = [
            sentence.format(a=a, b=b, c=c, n=chance.randrange(1000))
            for sentence in chance.sample(_SENTENCES, 2)
        ]
        if index % 4 == 2:
            sentences = [f"What did we say about the {a} and the {b}?"]
        role = "assistant" if index % 2 else "user"
        messages.append({"role": role, "content": " ".join(sentences)})
    return messages


def body_of(messages: list[dict[str, str]], stream: bool = False) -> bytes:
    # The upstream finds `stream` by its place at the start.
    body = {"stream": stream, "model": "gpt-4o", "messages": messages}
    return json.dumps(body).encode()


def body_in(api: str, messages: list[dict[str, str]]) -> bytes:
    """Write a request in any API. Anthropic's has a cache marker on its last block."""
    if api == "chat":
        return body_of(messages)
    body: dict[str, object]
    if api == "responses":
        body = {"model": "gpt-5", "input": messages}
    elif api == "anthropic":
        marker = {"type": "ephemeral"}
        text = {
            "type": "text",
            "text": messages[-1]["content"],
            "cache_control": marker,
        }
        marked = [*messages[:-1], {"role": "user", "content": [text]}]
        body = {"model": "claude-sonnet-4-5", "max_tokens": 1000, "messages": marked}
    else:
        roles = {"user": "user", "assistant": "model"}
        contents = [
            {"role": roles[message["role"]], "parts": [{"text": message["content"]}]}
            for message in messages
        ]
        body = {"contents": contents}
    return json.dumps(body).encode()


def ms(seconds: float) -> str:
    return f"{seconds * 1000:,.1f} ms"


def side_by_side(direct: dict[str, str], proxy: dict[str, str]) -> list[Row]:
    return [Row(label, direct[label], proxy[label]) for label in direct]


async def turn(bench: Bench) -> list[Row]:
    rows = []
    for api in ROUTES:
        rows += await turn_in(api, bench.speaking(api))
    return rows


async def turn_in(api: str, bench: Bench) -> list[Row]:
    messages = history(1001 + 2 * TURNS, 1)
    await bench.time_call(bench.proxy, body_in(api, messages[:999]))

    direct = []
    proxy = []
    cpu_before = bench.proxy_cpu_seconds()
    for length in range(1001, len(messages), 2):
        body = body_in(api, messages[:length])
        direct.append(await bench.time_call(bench.direct, body))
        proxy.append(await bench.time_call(bench.proxy, body))
    cpu = bench.proxy_cpu_seconds() - cpu_before

    def column(seconds: list[float]) -> dict[str, str]:
        title = f"A warm turn in {api}, 1,001 to {len(messages) - 2:,} messages"
        return {
            f"{title}: median": ms(median(seconds)),
            "  95th percentile": ms(quantiles(seconds, n=20)[-1]),
        }

    added = median(proxy) - median(direct)
    return [
        *side_by_side(column(direct), column(proxy)),
        Row("  added at the median (goal: under 5 ms)", proxy=ms(added)),
        Row("  the proxy's CPU time, mean", proxy=ms(cpu / TURNS)),
    ]


async def streams(bench: Bench) -> list[Row]:
    bodies = [body_of(history(5, seed), stream=True) for seed in range(STREAMS)]

    async def column(url: str) -> dict[str, str]:
        calls = [bench.time_stream(url, body) for body in bodies]
        results = await asyncio.gather(*calls)
        first_end = min(each.ended_at for each in results)
        complete = [each for each in results if each.is_complete]
        overlapping = [each for each in results if each.first_event_at < first_end]
        waits = [each.first_event_at - each.started_at for each in results]
        durations = [each.ended_at - each.started_at for each in results]
        return {
            f"{STREAMS} streams of {EVENTS} events: complete": str(len(complete)),
            "  open at once": str(len(overlapping)),
            "  first event, median": ms(median(waits)),
            "  whole stream, median": ms(median(durations)),
        }

    direct = await column(bench.direct)
    cpu_before = bench.proxy_cpu_seconds()
    proxy = await column(bench.proxy)
    cpu = bench.proxy_cpu_seconds() - cpu_before
    return [
        *side_by_side(direct, proxy),
        Row("  the proxy's CPU time for a stream, mean", proxy=ms(cpu / STREAMS)),
    ]


async def cold(bench: Bench) -> list[Row]:
    small = body_of(history(5, 0))

    async def column(url: str, title: str, bodies: list[bytes]) -> dict[str, str]:
        large_calls = asyncio.gather(*(bench.time_call(url, body) for body in bodies))
        others = []
        while not large_calls.done():
            others.append(await bench.time_call(url, small))
            await asyncio.sleep(0.01)
        return {
            title: ms(max(await large_calls)),
            "  small requests meanwhile, median": ms(median(others)),
            "  the slowest of them (goal: under 200 ms)": ms(max(others)),
        }

    seeds = range(2, 2 + COLD_CONVERSATIONS)
    cases = {
        "A cold request of 10,001 messages": [body_of(history(10_001, 1))],
        f"{COLD_CONVERSATIONS} cold requests of {LIVE_MESSAGES:,} messages at once": [
            body_of(history(LIVE_MESSAGES, seed)) for seed in seeds
        ],
    }
    rows = []
    for title, bodies in cases.items():
        direct = await column(bench.direct, title, bodies)
        rows += side_by_side(direct, await column(bench.proxy, title, bodies))
    return rows


async def memory(bench: Bench) -> list[Row]:
    """Give each conversation its own caller. One in twenty is over the budget."""

    async def converse(numbers: Iterator[int]) -> None:
        for number in numbers:
            length = 11 if number % 20 else 161
            body = body_of(history(length, number))
            await bench.time_call(bench.proxy, body, f"key-{number}")

    rows = [Row("Resident memory at the start", proxy=bench.proxy_memory())]
    step = CONVERSATIONS // 5
    for done in range(step, CONVERSATIONS + 1, step):
        numbers = iter(range(done - step, done))
        await asyncio.gather(converse(numbers), converse(numbers))
        rows.append(Row(f"  after {done:,} conversations", proxy=bench.proxy_memory()))
    return rows


async def take_turns(bench: Bench, count: int, length: int) -> float:
    """Give each conversation a turn, and return the proxy's mean CPU time for one."""
    cpu_before = bench.proxy_cpu_seconds()
    for number in range(count):
        await bench.time_call(bench.proxy, body_of(history(length, number)))
    return (bench.proxy_cpu_seconds() - cpu_before) / count


async def live(bench: Bench) -> list[Row]:
    """All the conversations have one key, and take turns in a ring."""
    title = f"{LIVE_CONVERSATIONS} conversations of {LIVE_MESSAGES:,} messages"
    rows = []
    for number, label in enumerate(
        (f"{title}: CPU time, first turn", "  second turn", "  third turn")
    ):
        cpu = await take_turns(bench, LIVE_CONVERSATIONS, LIVE_MESSAGES + 2 * number)
        rows.append(Row(label, proxy=ms(cpu)))
    memory = Row("  resident memory (goal: under 2,000 MB)", proxy=bench.proxy_memory())
    return [*rows, memory]


async def full(bench: Bench) -> list[Row]:
    """Add live conversations until there are more than the cache can hold."""
    rows = [Row(f"CPU time for a turn, with a cache of {SMALL_CACHE_MB} MB")]
    length = LIVE_MESSAGES
    for count in (30, 40, 50, 80):
        await take_turns(bench, count, length)
        cpu = await take_turns(bench, count, length + 2)
        length += 4
        rows.append(Row(f"  {count} live conversations", proxy=ms(cpu)))
    return [*rows, Row("  resident memory", proxy=bench.proxy_memory())]


async def growth(bench: Bench) -> list[Row]:
    rows = [Row("CPU time for each 1,000 messages of a history")]
    for length in (1001, 10_001, 100_001):
        messages = history(length + 20, length)
        ends = {"cold": [length], "warm": range(length + 2, length + 21, 2)}
        for label, lengths in ends.items():
            cpu_before = bench.proxy_cpu_seconds()
            for end in lengths:
                await bench.time_call(bench.proxy, body_of(messages[:end]))
            cpu = (bench.proxy_cpu_seconds() - cpu_before) / len(lengths)
            rows.append(Row(f"  {length:,}, {label}", proxy=ms(cpu * 1000 / length)))
        rows.append(Row("    resident memory", proxy=bench.proxy_memory()))
    return rows


MEASUREMENTS = {
    each.__name__: each for each in (turn, streams, cold, memory, live, full, growth)
}


def run_upstream(port: int) -> None:
    """Answer at once and parse nothing, so that all the difference is the proxy's."""
    text = [{"type": "text", "text": "OK."}]
    # It is a reply in each of the APIs.
    completion = {
        "choices": [{"message": {"content": "OK."}, "finish_reason": "stop"}],
        "output": [{"type": "message", "content": text}],
        "content": text,
        "candidates": [{"content": {"parts": [{"text": "OK."}]}}],
    }
    piece = {"choices": [{"index": 0, "delta": {"content": "word "}}]}
    event = f"data: {json.dumps(piece)}\n\n".encode()

    async def answer(request: web.Request) -> web.StreamResponse:
        body = await request.read()
        if b"true" not in body[:16]:
            return web.json_response(completion)
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        for _ in range(EVENTS):
            await response.write(event)
            await asyncio.sleep(EVENT_SECONDS)
        await response.write(b"data: [DONE]\n\n")
        return response

    app = web.Application(client_max_size=32_000_000)
    for route in ROUTES.values():
        app.router.add_post(route, answer)
    web.run_app(
        app, host="127.0.0.1", port=port, print=None, access_log=None, backlog=1024
    )


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def wait_for(port: int) -> None:
    for _ in range(600):
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.1)
    sys.exit(f"nothing came up on port {port}")


@contextmanager
def running_proxy(port: int, upstream_port: int, *options: str) -> Iterator[int]:
    """Run the server without the user's own settings, and yield its process id."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("OPENAI", "ANTHROPIC", "GEMINI", "CONTEXT_MODE"))
    }
    with tempfile.TemporaryDirectory() as folder:
        command = [
            *(sys.executable, "-m", "context_mode", "serve"),
            f"--port={port}",
            f"--upstream=http://127.0.0.1:{upstream_port}/v1",
            f"--budget={BUDGET}",
            f"--store={folder}/db",
            *options,
        ]
        environment["XDG_DATA_HOME"] = folder
        silent = subprocess.DEVNULL
        process = subprocess.Popen(
            command, stdout=silent, stderr=silent, env=environment
        )
        with process:
            try:
                wait_for(port)
                yield process.pid
            finally:
                process.terminate()


async def measure(name: str, upstream_port: int, port: int, pid: int) -> list[Row]:
    direct = f"http://127.0.0.1:{upstream_port}{ROUTE}"
    proxy = f"http://127.0.0.1:{port}{ROUTE}"
    connector = aiohttp.TCPConnector(limit=0)
    session = aiohttp.ClientSession(connector=connector, raise_for_status=True)
    async with session, asyncio.timeout(MAX_SECONDS):
        return await MEASUREMENTS[name](Bench(session, direct, proxy, pid))


def print_row(row: Row) -> None:
    print(f"| {row.label:<62} | {row.direct:>11} | {row.proxy:>11} |", flush=True)


def main(names: list[str]) -> None:
    if not set(names) <= set(MEASUREMENTS):
        sys.exit(__doc__)
    upstream_port = free_port()
    upstream = multiprocessing.Process(
        target=run_upstream, args=(upstream_port,), daemon=True
    )
    upstream.start()
    wait_for(upstream_port)

    machine = f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}"
    print(f"One worker, a budget of {BUDGET:,}; {machine}\n")
    print_row(Row("", "Direct", "Proxy"))
    print(f"|{'-' * 64}|{'-' * 12}:|{'-' * 12}:|")
    for name in names or MEASUREMENTS:
        # Each measurement has a new process.
        port = free_port()
        options = [f"--cache-size={SMALL_CACHE_MB}"] if name == "full" else []
        with running_proxy(port, upstream_port, *options) as pid:
            for row in asyncio.run(measure(name, upstream_port, port, pid)):
                print_row(row)


if __name__ == "__main__":
    main(sys.argv[1:])
