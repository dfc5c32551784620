"""`callsieve parse`, run as a process."""

import json
import os
import subprocess
import sys

import pytest

COMMAND = [sys.executable, "-m", "callsieve", "parse"]
CALL = '<tool_call>{"name": "f", "arguments": {"a": 1}}</tool_call>'


def parse(*arguments, data=b""):
    done = subprocess.run([*COMMAND, *map(str, arguments)], input=data, capture_output=True)
    assert b"Traceback" not in done.stderr
    return done.returncode, [json.loads(line) for line in done.stdout.splitlines()], done.stderr.decode()


def on_terminal(*arguments, stream):
    pty = pytest.importorskip("pty")
    screen, device = pty.openpty()
    environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"} | {"TERM": "xterm"}
    subprocess.run([*COMMAND, *map(str, arguments)], env=environment, check=True, **{stream: device})
    try:
        return os.read(screen, 65536).decode()
    finally:
        os.close(screen)
        os.close(device)


def test_a_pipe_gets_one_json_event_a_line(tmp_path):
    (tmp_path / "tools.json").write_text(json.dumps({"tools": [{"name": "g"}]}), "utf-8-sig")
    (tmp_path / "output.txt").write_text(f"é</think>{CALL}", "utf-16")
    options = ["--format", "hermes", "--tools", tmp_path / "tools.json", "--prompt", "<think>"]
    status, (reasoning, call), _ = parse(*options, tmp_path / "output.txt")
    assert (status, reasoning) == (0, {"type": "reasoning", "text": "é"})
    assert (call["type"], call["arguments"], call["problems"][0]["kind"]) == ("call", {"a": 1}, "unknown_tool")


def test_every_line_is_valid_json():
    _, events, _ = parse("--pattern", "#", "--pattern", "<v>@@json@@", data=b'#<v>[1e999, "Infinity", "\\ud800"]')
    assert events == [{"type": "value", "value": [float("inf"), "Infinity", "\ud800"]}]


def test_events_leave_before_the_input_ends_and_a_closed_pipe_is_quiet():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "--format", "hermes"], **pipes) as process:
        process.stdin.write(CALL.encode())
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["name"] == "f"
        process.stdout.close()
        process.stdin.write(b"more")
        process.stdin.close()
        assert process.stderr.read() == b""


def test_a_terminal_gets_colour_and_none_of_the_models_escapes(tmp_path):
    (tmp_path / "output.txt").write_text(f"Hi\x1b[2J{CALL}")
    shown = on_terminal("--format", "hermes", tmp_path / "output.txt", stream="stdout")
    assert shown.startswith("Hi\\x1b[2J\r\n\x1b[32mcall:")


def test_invalid_utf8_is_replaced_with_a_warning():
    status, events, errors = parse("--format", "hermes", data=b"a\xffb")
    assert (status, events) == (0, [{"type": "text", "text": "a\ufffdb"}])
    assert "not valid UTF-8" in errors


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--format", "hermes", "absent.txt"], "absent.txt: No such file"),
        (["--format", "hremes"], "hermes"),
        (["--pattern", "@@jsn@@"], "hint:"),
        (["--format", "hermes", "--tools", __file__], "not valid JSON"),
    ],
)
def test_bad_input_is_named(arguments, words):
    status, events, errors = parse(*arguments)
    assert (status, events) == (2, [])
    assert words in errors


def test_many_completions_go_on_past_a_bad_line():
    lines = [json.dumps({"id": 7, "text": "a\u2028" + CALL}, ensure_ascii=False), "", "{oops", "5", '"plain"']
    status, results, errors = parse("--format", "hermes", "--jsonl", data="\r\n".join(lines).encode())
    assert status == 1
    assert [(result["line"], result.get("content")) for result in results] == [
        (1, "a\u2028"),
        (3, None),
        (4, None),
        (5, "plain"),
    ]
    assert (results[0]["id"], results[0]["calls"][0]["name"]) == (7, "f")
    assert "line 3: not valid JSON" in errors


def test_many_completions_show_progress(tmp_path):
    (tmp_path / "many.jsonl").write_text('"a"\n"b"\n')
    assert "100%  2 completions" in on_terminal(
        "--format", "hermes", "--jsonl", tmp_path / "many.jsonl", stream="stderr"
    )
