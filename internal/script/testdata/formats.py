"""Prints formats.tsv: expressions that are both Python and Starlark, each with the text that Python gives, as JSON."""

import json
import random

FLOATS = [0.0, -0.0, 0.5, 2.675, -0.001, 12.0, 123.0, 1250000.75, -1234567.891, 1e-4, 1.5e-5, 1e15, 1e16, 1.25e22]
NUMBERS = [repr(f) for f in FLOATS] + ['float("inf")', 'float("-inf")', 'float("nan")']
INTEGERS = ["0", "7", "-42", "1234567", "(1 << 70)", "True"]
TEXTS = ['""', '"abc"', '"né 名"']

dice = random.Random(1)


def maybe(*parts: str) -> str:
    return dice.choice(parts) if dice.random() < 0.4 else ""


def percent() -> str:
    verb, values = dice.choice([("eEfFgGs", NUMBERS), ("dixXof", INTEGERS), ("s", TEXTS)])
    flags = "".join(dice.sample("-+ #0", dice.randint(0, 2)))
    return f'"%{flags}{maybe("1", "9", "14")}{maybe(".0", ".2", ".10")}{dice.choice(verb)}" % {dice.choice(values)}'


def braces() -> str:
    verbs, values = dice.choice([("eEfFgG%", NUMBERS), ("dxXobf", INTEGERS), ("s", TEXTS)])
    spec = maybe("<", ">", "^", "é^", "0>", "*=") + maybe("+", " ", "-") + maybe("", "", "z") + maybe("", "#")
    spec += maybe("0") + maybe("1", "8", "13") + maybe(",", "_") + maybe(".0", ".2", ".3")
    spec += dice.choice([*verbs, "", ""])
    return f'"{{:{spec}}}".format({dice.choice(values)})'


expressions = (
    [f"str({number})" for number in NUMBERS]
    + [
        "str(round(1250000.75, 2))",
        "repr([1250000.75, (1e7,), {2e6: None}])",
        '"%(a).1f %(b)5s%%" % {"a": 1, "b": 2e6}',
        '"%*.*f|%-*d|%c%c" % (8, 2, 1.5, 4, 7, 233, "x")',
        '"{1:.{n}f} {0!r:>12} {{}}".format(2e6, 1.5, n=3)',
        '"{:{}.{}f} {}".format(1.5, 8, 2, 2e6)',
        'format(1250000.75, ",.2f")',
        "format(2e6)",
    ]
    + [dice.choice([percent, braces, braces])() for _ in range(1500)]
)

for expression in dict.fromkeys(expressions):
    try:
        print(expression, json.dumps(eval(expression), ensure_ascii=False), sep="\t")
    except ValueError:
        pass  # a combination that Python refuses
