"""How often a real model writes a valid call, with and without a grammar.

Start llama-server with --jinja, then run: python benchmarks/forcing.py http://127.0.0.1:8080 hermes
"""

import argparse
import json
import urllib.request

import callsieve

MOST_TOKENS = 120


def tool(name, description, properties, definitions=None):
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    parameters |= {"$defs": definitions} if definitions else {}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


def objects(name):
    return {"type": "array", "items": {"$ref": f"#/$defs/{name}"}, "minItems": 1}


def record(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


STRING, INTEGER = {"type": "string"}, {"type": "integer"}
WEATHER = tool("get_weather", "Get the weather", {"city": STRING, "unit": {"enum": ["celsius", "fahrenheit"]}})
TIMER = tool("set_timer", "Set a timer", {"seconds": {"type": "integer", "minimum": 1}})
TRIP = tool("plan_trip", "Plan a trip", {"stops": objects("Stop")}, {"Stop": record(city=STRING, nights=INTEGER)})
ORDER = tool("order", "Order goods", {"items": objects("Item")}, {"Item": record(product=STRING, count=INTEGER)})
TICKET = tool("open_ticket", "Open a ticket", {"title": STRING, "priority": {"enum": ["P1", "P2", "P3"]}})
QUESTIONS = [
    (WEATHER, ["Weather in Oslo?", "How warm is Lima, in kelvin?", "Do I need a coat in Bern?", "Say hello"]),
    (TIMER, ["Set a timer for 90 seconds.", "Wake me in half an hour.", "Time my egg.", "Thanks, that is all."]),
    (TRIP, ["Two nights in Oslo, one in Bern.", "Plan a trip to Rome and Pisa.", "I want to see Kyoto.", "Any ideas?"]),
    (ORDER, ["Order 3 pens and 2 pads.", "Buy milk and eggs.", "We are out of coffee.", "Get me a dozen roses."]),
    (TICKET, ["Urgent: the site is down.", "File a minor bug: a typo.", "Open a P2 for slow login.", "Who are you?"]),
]


def post(url, **body):
    request = urllib.request.Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
    with urllib.request.urlopen(request) as response:
        return json.load(response)


def outcome(server, fmt, tools, question, choice):
    prompt = post(f"{server}/apply-template", messages=[{"role": "user", "content": question}], tools=tools)["prompt"]
    body = {"prompt": prompt, "temperature": 0, "n_predict": MOST_TOKENS, "preserved_tokens": fmt.markers}
    if choice:
        body["grammar"] = fmt.grammar(tools, choice, "gbnf", prompt=prompt)
    result = fmt.parse(post(f"{server}/completion", **body)["content"], tools=tools, prompt=prompt)
    is_broken = result.incomplete or any(isinstance(event, callsieve.Malformed) for event in result.events)
    if is_broken or any(call.problems for call in result.calls):
        return "invalid"
    return "valid" if result.calls else "no call"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("server", help="llama-server's URL, without /v1")
    parser.add_argument("format", help="the model's format")
    arguments = parser.parse_args()
    fmt = callsieve.load(arguments.format)
    found = {None: [], "auto": [], "required": []}
    for offered, questions in QUESTIONS:
        for question in questions:
            for choice, outcomes in found.items():
                outcomes.append(outcome(arguments.server, fmt, [offered], question, choice))
    print("| Grammar | Valid call | Invalid call | No call |\n|---|--:|--:|--:|")
    for choice, outcomes in found.items():
        counts = " | ".join(str(outcomes.count(each)) for each in ("valid", "invalid", "no call"))
        print(f"| {f'`{choice}`' if choice else 'no grammar'} | {counts} |")


if __name__ == "__main__":
    main()
