"""The script's sandbox: what it can reach, and what stops it."""

import asyncio

import pytest

from talos._crew.workflow.engine import Engine, Limits


def ending(script, seconds=5, memory=20_000_000):
    """Each agent answers with its own prompt."""

    async def run():
        engine = Engine(Limits(seconds=seconds, memory=memory))
        try:
            turn, asks = await engine.start(script, ("a", "é\udc80")), []
            while not turn.ending:
                asks += turn.asks
                ask = asks.pop(0)
                turn = await engine.answer(ask, ask.prompt, False)
            return turn.ending
        finally:
            await engine.close()

    return asyncio.run(run())


@pytest.mark.parametrize(
    ("script", "result"),
    [
        ("#!/usr/bin/env talos\nreturn args.join() // done", "a,é\udc80"),
        ("return await agent('\\0\\ud800\\u2028😀')", "\0\ud800\u2028😀"),
        ("return (await agent('{\"a\": [1]}', {schema: {}})).a", "[1]"),
        ("return [new Map([['a', new Set([1])]]), new Error('x')]", '[{"a":[1]},"Error: x"]'),
        ("await agent('x')", ""),
        ("return Promise.all(['a', 'b'].map(agent))", '["a","b"]'),
        ("console.debug(await Promise.race([agent('a'), agent('b')]))", ""),
        ("const first = agent('a'); first.then(agent); return first", "a"),
        ("String.prototype.toJSON = () => 1; JSON.parse = null; return await agent('x')", "x"),
        ("try { await import('os') } catch (error) { return error.name }", "ReferenceError"),
        ("delete globalThis.Date; delete Math.random; return typeof Date + typeof Math.random", "undefinedundefined"),
        ("return [typeof std, typeof os, typeof Intl, typeof print].join('')", "undefined" * 4),
        ("const process = (x) => x + 1; return process(1)", "2"),
    ],
)
def test_results(script, result):
    ended = ending(script)
    assert (ended.status, ended.text) == ("done", result)


@pytest.mark.parametrize(
    ("second_line", "words"),
    [
        ("let a = ;", "SyntaxError"),
        ("import fs from 'fs'", "not a module"),
        ("export default async () => agent('x')", "not a module"),
        ("module.exports = 1", "not a module"),
        ("async function main() { await 0; return agent('x') }\nmain()", "return await main()"),
        ("(await agent('x')).split().forEach(async (x) => log(await agent(x)))", "without waiting"),
        ("const all = []; args.forEach(async (x) => all.push(await agent(x))); return all", "without waiting"),
        ("await agent(`Sum up ${agent('x')}`)", "await it first"),
        ("if (true) {", "SyntaxError"),
        ("await agent('x'); null.x", "TypeError"),
        ("Date.now()", "no clock"),
        ("performance.now()", "no clock"),
        ("Math.random()", "no randomness"),
        ("setTimeout(log, 1)", "no timers"),
        ("Atomics.wait()", "no timers"),
        ("new WeakRef({})", "garbage collector"),
        ("fetch('x')", "no files, network"),
        ("agent()", "needs a prompt"),
        ("agent('x', {shema: {}})", "no option shema"),
        ("agent('x', {schema: 'list'})", "JSON Schema"),
        ("log([agent('x')])", "await it first"),
    ],
)
def test_an_error_names_its_line(second_line, words):
    ended = ending(f"log(1);\n{second_line}\n")
    assert (ended.status, ended.line) == ("error", 2)
    assert words in ended.text


@pytest.mark.parametrize(
    ("script", "words"),
    [("return async () => 1", "returned a function"), ("await Promise.any([Promise.reject('No key')])", "No key")],
)
def test_an_error_without_a_line_names_its_cause(script, words):
    ended = ending(script)
    assert (ended.status, words in ended.text) == ("error", True)


def test_made_up_code_has_no_clock_either():
    assert "no clock" in ending("return (() => {}).constructor('return Date.now()')()").text


@pytest.mark.parametrize(
    "script",
    [
        "for (;;) try { for (;;); } catch {}",
        "for (;;) await 0",
        "const again = () => Promise.resolve().then(again).catch(again); again(); await new Promise(() => {})",
        "/(a+)+$/.test('a'.repeat(80) + 'b')",
        "Array.prototype.lastIndexOf.call({length: 2 ** 50}, 1)",
    ],
)
def test_a_script_that_computes_for_ever(script):
    ended = ending(script, seconds=0.1, memory=1_000_000_000)  # Or a quick machine fills the memory first.
    assert (ended.status, ended.text.partition(",")[0]) == ("limit", "it computed for more than 0.1 s")


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("const all = []; for (;;) all.push({n: all.length})", "20 MB of memory"),
        ("globalThis.all = []; for (;;) { all.push([all.length]); await 0 }", "20 MB of memory"),
        ("let text = 'x'; for (;;) text += text", "20 MB of memory"),
        ("const down = () => down() + 1; down()", "nested too deeply"),
        ("for (;;) agent('x')", "more than 1,000 agents"),
        ("try { for (;;) await agent('x') } catch {} return 'fine'", "more than 1,000 agents"),
        ("for (;;) log('x')", "logged more than"),
        ("agent('x'.repeat(1e6))", "a prompt had more than"),
        ("return 'x'.repeat(1e6 + 1)", "its result had more than"),
    ],
)
def test_other_limits(script, words):
    ended = ending(script)
    assert ended.status == "limit"
    assert words in ended.text
