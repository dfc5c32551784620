"""Hold many streams open through the proxy, check each one, and measure the latency that the proxy adds.

The upstream, the proxy and the clients are three processes on loopback. Each token of prose carries the time at which
the upstream sent it, and each stream ends with a call that names the stream. The same load is also sent straight to the
upstream. No stream gets its first token until all are open.
"""

import argparse
import asyncio
import json
import multiprocessing
import random
import socket
import statistics
import subprocess
import sys
import time

import aiohttp
from aiohttp import web

import callsieve

HERMES = callsieve.load("hermes")
TEMPLATE = "{% for message in messages %}{{ message.content }}{% endfor %}"
TOOLS = [{"type": "function", "function": {"name": "report", "parameters": {"type": "object"}}}]


def run_upstream(listener):
    groups = {}

    async def complete(request):
        body = await request.json()
        name, group, size, tokens, rate = json.loads(body["prompt"])
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        arrived, all_open = groups.setdefault(group, ([], asyncio.Event()))
        arrived.append(name)
        if len(arrived) == size:
            all_open.set()
        await all_open.wait()

        async def send(text, reason=None):
            chunk = {"choices": [{"index": 0, "text": text, "finish_reason": reason}]}
            await response.write(f"data: {json.dumps(chunk)}\n\n".encode())
            await asyncio.sleep(1 / rate)

        await asyncio.sleep(random.Random(name).random() / rate)
        for place in range(tokens):
            await send(f"{name},{place},{time.monotonic()};")
        call = f'<tool_call>\n{{"name": "report", "arguments": {{"stream": {name}}}}}\n</tool_call>'
        for start in range(0, len(call), 4):
            await send(call[start : start + 4])
        await send("", "stop")
        await response.write(b"data: [DONE]\n\n")
        return response

    async def properties(request):
        return web.json_response({"chat_template": TEMPLATE})

    app = web.Application()
    app.add_routes([web.post("/v1/completions", complete), web.get("/props", properties)])
    web.run_app(app, sock=listener, print=None, backlog=2048)


async def read_stream(session, url, order):
    """Whether the stream was whole and its own, and the age in seconds of each token when it arrived."""
    name, _, _, tokens, _ = order
    body = {"prompt": json.dumps(order)}
    if "/chat/" in url:
        body = {"messages": [{"role": "user", "content": body["prompt"]}], "tools": TOOLS}
    text, calls, ages, reason = "", [], [], None
    async with session.post(url, json={**body, "stream": True}) as response:
        async for line in response.content:
            if line.startswith(b"data: {"):
                (choice,) = json.loads(line[6:])["choices"]
                piece = choice.get("text") or choice.get("delta", {}).get("content", "")
                if piece.endswith(";"):
                    ages.append(time.monotonic() - float(piece[:-1].split(",")[2]))
                text += piece
                calls += [json.loads(c["function"]["arguments"]) for c in choice.get("delta", {}).get("tool_calls", [])]
                reason = choice["finish_reason"]
    if "/chat/" not in url:
        result = HERMES.parse(text)
        text, calls = result.content, [call.arguments for call in result.calls]
    stamps = [stamp.rpartition(",")[0] for stamp in text.removesuffix(";").split(";")]
    intact = stamps == [f"{name},{place}" for place in range(tokens)] and calls == [{"stream": name}]
    return intact and reason == ("tool_calls" if "/chat/" in url else "stop"), ages


async def measure(url, streams, tokens, rate):
    group = time.monotonic_ns()
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        orders = [(name, group, streams, tokens, rate) for name in range(streams)]
        results = await asyncio.gather(*(read_stream(session, url, order) for order in orders))
    percentiles = statistics.quantiles([age * 1000 for _, ages in results for age in ages], n=100, method="inclusive")
    return sum(intact for intact, _ in results), percentiles[49], percentiles[98]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, default=200)
    parser.add_argument("--tokens", type=int, default=100, help="tokens of prose in each stream")
    parser.add_argument("--rate", type=float, default=20, help="tokens a second in each stream")
    arguments = parser.parse_args()

    listener = socket.create_server(("127.0.0.1", 0))
    upstream = f"http://127.0.0.1:{listener.getsockname()[1]}"
    multiprocessing.Process(target=run_upstream, args=(listener,), daemon=True).start()
    command = [sys.executable, "-m", "callsieve", "serve", "--upstream", upstream, "--format", "hermes", "--port", "0"]
    lost = 0
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as proxy:
        try:
            urls = f"{upstream}/v1/completions", proxy.stderr.readline().split()[-1] + "/chat/completions"
            print("| Streams | Intact | Direct, median / p99 | Through the proxy | Added |\n|--:|--:|--:|--:|--:|")
            for streams in (1, arguments.streams):
                direct, proxied = (asyncio.run(measure(url, streams, arguments.tokens, arguments.rate)) for url in urls)
                added = [after - before for before, after in zip(direct, proxied, strict=True)]
                cells = [f"{median:.2f} / {worst:.2f} ms" for _, median, worst in (direct, proxied, added)]
                print(f"| {streams} | {proxied[0]} | {' | '.join(cells)} |")
                lost += 2 * streams - direct[0] - proxied[0]
        finally:
            proxy.terminate()
    return f"{lost} streams were lost or mixed" if lost else 0


if __name__ == "__main__":
    sys.exit(main())
