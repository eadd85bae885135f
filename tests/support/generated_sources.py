"""Random sources for the two macro layers. Each generator takes a `random.Random`."""

words = str.split

BINARY = words("+ - * / % << >> | & ^ == != < <= > >= && ||")
ASSEMBLER_NUMBERS = words("0 1 2 7 255 017 0x1F 0b101 'a' '\\n' 12U 3ULL 0x7fffffffffffffff")
C_NUMBERS = words("0 1 2 7 255 017 0x1F 0b101 'a' 1u 12U 3ULL 5l 0xffffffffffffffff MISSING")


def expression(rng, atoms, operators=(*BINARY, "!", "<>"), depth=3, ternary=False):
    """It divides and shifts only by amounts whose result is defined."""

    def term():
        inner = depth and rng.random() < 0.3
        value = f"({expression(rng, atoms, operators, depth - 1, ternary)})" if inner else None
        return rng.choice(["", "", "", "- ", "~", "!", "+ "]) + (value or rng.choice(atoms))

    text = term()
    for _ in range(rng.randrange(4)):
        operator = rng.choice(operators)
        if operator in ("<<", ">>") and ternary:
            text = f"({text} {operator} {rng.randrange(64)})" if "<<" not in text else text
        elif operator in ("<<", ">>"):
            text += f" {operator} {rng.randrange(64)}"
        elif operator in ("/", "%"):
            text += f" {operator} {rng.choice(['3', '-7', '16'])}"
        else:
            text += f" {operator} {term()}"
    return f"({text} ? {term()} : {term()})" if ternary and rng.random() < 0.2 else text


def assembler_expressions(rng):
    lines = [".data", "start: .long 0", "end:", ".set known, -42"]
    atoms = [*ASSEMBLER_NUMBERS, "known", "later", "(end - start)", "(1f - start)"]
    lines += [f".quad {expression(rng, atoms)}" for _ in range(40)]
    return "\n".join([*lines, "1:", ".set later, 9\n"])


def c_conditions(rng):
    atoms = [*C_NUMBERS, "SEVEN", "defined SEVEN", "defined(MISSING)", "TWICE(-3)"]
    lines = ["#define SEVEN 3 + 4", "#define TWICE(x) (2 * (x))"]
    for number in range(60):
        test = expression(rng, atoms, BINARY, ternary=True)
        lines += [f"#if ({test}) & 1", f"odd {number}", f"#elif ({test}) < 0", f"minus {number}"]
        lines += ["#else", f"other {number}", "#endif"]
    return "\n".join(lines) + "\n"


ARGUMENTS = [
    *words("1 x a.b .Lfoo -2 (3) a0:1 4+5 x@y 6%2 'q' 1f 0x10 ~7 1.5 <<"),
    *['"a b"', '""', '"1, 2"', "(1 + 2)", "( a, b )", "8 * 9", "p - q", "a == b", ""],
]


def macro_call(rng):
    """A macro that writes down the text of its arguments, and one call."""
    names = ["a", "ab", "a.c", "d"][: rng.randint(1, 4)]
    marks = [rng.choice(["", "", "", "=9", '="u v"', ":req", " = z"]) for _ in names]
    variadic = rng.random() < 0.25
    marks[-1] = ":vararg" if variadic else marks[-1]
    heading = rng.choice([" ", ", "]).join(map("".join, zip(names, marks, strict=True)))
    uses = ["\\" + name + rng.choice(["", "", "\\()x", "/"]) for name in names]
    choices = [text for text in ARGUMENTS if not (variadic and '"' in text)]
    call = ""
    for _ in range(rng.randint(0, len(names) + (rng.random() < 0.1))):
        keyword = f"{rng.choice(names)}=" if rng.random() < 0.15 and not variadic else ""
        call += (
            rng.choice([" ", ",", " , ", "  "] if call else [" "]) + keyword + rng.choice(choices)
        )
    body = "|".join(uses)
    return f'.data\n.macro m {heading}\n.ascii "[{body}]\\@"\n.endm\nm{call}\n'


class _Program:
    """Statements that nest conditionals, repetitions and macros, and emit data."""

    def __init__(self, rng):
        self.rng = rng
        self.macros = []

    def value(self, names):
        atoms = ["0", "1", "2", "3", "n", *(f"(\\{name})" for name in names)]
        return expression(
            self.rng, atoms, ["+", "-", "*", "&", "|", "==", "<", "&&", "||"], depth=1
        )

    def block(self, names, depth):
        return [line for _ in range(self.rng.randint(1, 3)) for line in self.item(names, depth)]

    def item(self, names, depth):
        rng = self.rng
        kinds = ["data", "data", "set", "call", "exit"] + ["if", "rept", "irp", "irpc"] * bool(
            depth
        )
        kind, variable = rng.choice(kinds), f"v{depth}"
        if kind == "set":
            return [rng.choice(["n = ({}) & 7", ".set n, ({}) & 7"]).format(self.value(names))]
        if kind == "call" and self.macros:
            return [f"{rng.choice(self.macros)} {rng.randrange(4)}, (n + {rng.randrange(3)})"]
        if kind == "exit" and "p" in names:
            return [f".if {self.value(names)}", ".exitm", ".endif"]
        if kind == "if":
            lines = [self.test(names), *self.block(names, depth - 1)]
            for branch in rng.choice([[], [".else"], [f".elseif {self.value(names)}", ".else"]]):
                lines += [branch, *self.block(names, depth - 1)]
            return [*lines, ".endif"]
        if kind == "rept":
            return [f".rept ({self.value(names)}) & 3", *self.block(names, depth - 1), ".endr"]
        if kind in ("irp", "irpc"):
            values = rng.choice(["4, 5", "1 2 3", "n"] if kind == "irp" else ["314", "7"])
            body = self.block([*names, variable], depth - 1)
            return [f".{kind} {variable}, {values}", *body, ".endr"]
        return [f".quad {self.value(names)}" + rng.choice(["", "; .byte \\@" * ("p" in names)])]

    def test(self, names):
        rng = self.rng
        text = f"\\{rng.choice(names)}" if names else "1"
        comparison = rng.choice([".if", ".ifeq", ".ifne", ".ifge", ".ifgt", ".ifle", ".iflt"])
        return rng.choice(
            [
                f"{comparison} {self.value(names)}",
                f"{rng.choice(['.ifc', '.ifnc'])} {text}, {rng.choice('12')}",
                f"{rng.choice(['.ifb', '.ifnb'])} {rng.choice([text, ''])}",
                f"{rng.choice(['.ifdef', '.ifndef'])} {rng.choice(['n', 'nothing', 'start'])}",
                ".if (. - start) & 8",
            ]
        )


def macro_program(rng):
    program = _Program(rng)
    lines = [".data", "start: .byte 0", "n = 1"]
    for name in ("first", "second", "third"):
        lines += [f".macro {name} p q=2", *program.block(["p", "q"], 2), ".endm"]
        program.macros.append(name)
    lines += program.block([], 2) + [f"{name} 1" for name in program.macros]
    return "\n".join(lines) + "\n"


DATA = [
    *(".byte {b}, {b}", ".short {b}", ".2byte -{b}", ".value {n}", ".long {n} << 20", ".int -{n}"),
    *(
        ".4byte 2f - 1b",
        ".8byte -{n}",
        ".dc.b {b}",
        ".dc.l {n}",
        ".dc {n}",
        ".octa 0x{b}" + "a" * 20,
    ),
    *(".float {f}, {f}", ".single {f}", ".double {f}", ".dc.s {f}", ".dcb.d {n}, {f}"),
    *('.ascii "a\\n\\101\\x4a" "b;#"', '.asciz "\\"\\\\", ""', '.string "é\\0\\t"'),
    *(".uleb128 {b} << {n}", ".sleb128 -{b} << {n}", ".sleb128 {b}", ".uleb128 -{n}"),
    *(
        ".zero {n}",
        ".space {n}, {b}",
        ".skip {n}",
        ".fill {n}",
        ".space (4f - 3f) & 7, 1",
        ".sleb128 (4f - 3f) * {b}",
        ".fill {n}, {s}, -{b}",
        ".ds.l {n}",
    ),
    *(".ds {n}", ".dcb.w {n}, {b}", ".org . + {n}, {b}", ". = . + {n}", ".space (. - 1b) & 7"),
    *(".align {p}", ".balign {p}, {b}", ".balign {p}, , {n} + 1", ".p2align {s} / 2, {b}, 5"),
    *(".balign 2; .balignw 8, {b}", ".align 4; .p2alignl 4, {b}"),
    *(".pushsection .other; .byte 1; .popsection", ".text; .byte 2; .previous"),
]
FLOATS = words("1.5 -0.1 3 1e10 .25e-3 1e-42 1e39 -inf nan 0x1.8p3 16777217.0000000001 5.")


def data_program(rng):
    def statement():
        return rng.choice(DATA).format(
            b=rng.randrange(256),
            n=rng.randrange(12),
            s=rng.randrange(9),
            p=1 << rng.randrange(5),
            f=rng.choice(FLOATS),
        )

    return "\n".join(
        [".data", "1: .byte 1", *(statement() for _ in range(30)), "2: 3: .long 1; .byte 2; 4:\n"]
    )


C_PIECES = [
    *words("A B C x y 1 2b 1.0h 0x1e+A $A $x:1 .A \\x\\() + , 'A' \"A\""),
    *("F(x)", "F(A)_", "G(x, y)", "G(,B)", "F(F(1))", "V()", "V(1, B)", "S(x  + y)", "/* A */"),
]


def c_macro_program(rng):
    def text(extra=()):
        pieces = [rng.choice([*C_PIECES, *extra]) for _ in range(rng.randint(0, 4))]
        return " ".join(piece for piece in pieces if piece != "," or not extra)

    pastes = ["x##y", "x##_t", "p_ ## x##_q", "x##1"]
    lines = [f"#define {name} {text(['b', 'h', 'u ## v'])}" for name in "ABC"]
    lines += ["#define b m0", "#define h a0", "#define S(x) #x", f"#define F(x) {text(pastes)}"]
    lines += [f"#define G(x, y) {text(pastes)}", "#define V(...) [__VA_ARGS__]"]
    lines += [f"line {text()} __LINE__" for _ in range(8)]
    return "\n".join([*lines, "last G(A,\n  2) sp\\\nlit\n"])
