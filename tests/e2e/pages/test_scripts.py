"""The scripts that need no browser, under Node."""

import json
import random
import subprocess

from serving import NOON
from support import ROOT

ATOMS = ["a", "b", "A", ".", "\\w", "\\d", "[ab]", "[^a]", "\\.", "_", " ", "[\\]]"]
ASSERTIONS = ["^", "$", "\\b", "\\B"]
REPEATS = ["", "", "", "*", "+", "?", "{2}", "{0,2}", "{1,}", "*?"]


def evaluate(module, expression, given):
    source = (ROOT / "src/web" / module).read_text()
    script = f"{source}\nconst given = {json.dumps(given)};\nconsole.log(JSON.stringify({expression}));"
    return json.loads(subprocess.check_output(["node", "--input-type=module"], input=script, text=True))


def random_pattern(chance, depth=2):
    def piece():
        if chance.random() < 0.15:
            return chance.choice(ASSERTIONS)
        is_group = depth and chance.random() < 0.3
        atom = f"({chance.choice(['', '?:'])}{random_pattern(chance, depth - 1)})" if is_group else chance.choice(ATOMS)
        return atom + chance.choice(REPEATS)

    return "|".join("".join(piece() for _ in range(chance.randint(1, 4))) for _ in range(chance.choice([1, 1, 2])))


def test_a_pattern_matches_what_the_language_s_own_would():
    chance = random.Random(1)
    given = {"patterns": [[random_pattern(chance), chance.choice(["", "i"])] for _ in range(400)],
             "texts": ["".join(chance.choices("aabA1_. ]", k=chance.randint(0, 6))) for _ in range(60)]}
    ours, theirs = evaluate("pattern.js", """[Pattern, RegExp].map((Kind) => given.patterns.map((pattern) => {
        const compiled = new Kind(...pattern);
        return given.texts.map((text) => compiled.test(text));
    }))""", given)
    assert 0.2 < sum(map(sum, theirs)) / (400 * 60) < 0.8
    assert [pattern for pattern, one, other in zip(given["patterns"], ours, theirs) if one != other] == []


def test_a_pattern_that_would_take_too_long_is_refused():
    chance = random.Random(1)
    given = {"patterns": ["(a{99}){99}", "(){999999999}", "[ab]*a[ab]{40}c", "(a)\\1"],
             "text": "".join(chance.choices("ab", k=100000))}
    assert evaluate("pattern.js", """given.patterns.map((source) => {
        try { return new Pattern(source, "").test(given.text); } catch (error) { return error.message; }
    })""", given) == ["it is too long", "it is too long", "it is too complex", "\\1 is not supported"]


def test_times_in_a_link_are_read_as_the_options_are():
    expected = {
        "10m": -600, "90": -90, "1.5h ago": -5400, "now": 0, "-2d": -172800, "11:58": -120, "7:40:01.5": -15598.5,
        "2026-03-01T12:00:07": 7, "2026-03-01 12:00:07.250 UTC": 7.25, "2026-03-01T14:00:00+02:00": 0,
        "20260301T120100.000Z": 60, "2026-03-01": -43200, "20260301": -43200, str(NOON + 5): 5, f"@{NOON}.5": 0.5,
        "soon": None, "10 parsecs": None, "25:00": None, "10x": None, "": None,
    }
    found = evaluate("moment.js", f"given.map((text) => parseMoment(text, {NOON}000) / 1000 - {NOON})", list(expected))
    assert dict(zip(expected, found)) == expected
