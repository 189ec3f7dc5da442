"""Formulas as plain values. Python's parser finds their structure, and nothing is evaluated."""

import ast
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, NoReturn

_MAX_TOKENS = 400
_MAX_TERMS = 200
_TOKEN = re.compile(r"`([^`]+)`|([^\W\d][\w.]*)|(\|\||\d+(?:\.\d*)?|[][()+\-*/:|,=])|(\S)")
# Python's operators that bind as these do in a formula.
_AS_PYTHON = {":": "**", "||": "^"}
_TERMS = "columns, C(x), log(x), a:b, a*b, s(x), s(x, by=f), (1 | g), (x || g), catalytic(x)"


class Use(NamedTuple):
    column: str
    form: Literal["plain", "factor", "log"] = "plain"


type Product = tuple[Use, ...]


class Smooth(NamedTuple):
    column: str
    by: str | None


class Random(NamedTuple):
    factors: tuple[str, ...]
    intercept: bool
    slopes: tuple[Product, ...]


class Infection(NamedTuple):
    """A catalytic term."""

    column: str
    breaks: tuple[float, ...]
    smooth: bool


@dataclass(frozen=True)
class Formula:
    text: str
    left: str
    intercept: bool
    products: tuple[Product, ...]
    smooths: tuple[Smooth, ...]
    randoms: tuple[Random, ...]
    infection: Infection | None = None

    @property
    def uses(self) -> Iterator[Use]:
        """Every mention of a column."""
        for product in (*self.products, *(p for term in self.randoms for p in term.slopes)):
            yield from product
        yield from (Use(name, "factor") for term in self.randoms for name in term.factors)
        yield from [Use(self.infection.column)] if self.infection else []


def read_formulas(formula: Any) -> tuple[Formula, ...]:
    texts = [] if formula is None else formula if isinstance(formula, list | tuple) else [formula]
    if not all(isinstance(text, str) for text in texts):
        raise ValueError(
            f'`formula` must be text such as "p ~ age + sex", or a list of them; got {formula!r}.'
        )
    return tuple(_Parser(text).formula() for text in texts)


def _distinct(products: Iterable[Product]) -> list[Product]:
    """With a:b the same as b:a, and main effects first."""
    found: dict[frozenset[Use], Product] = {}
    for product in products:
        found.setdefault(frozenset(product), tuple(dict.fromkeys(product)))
    return sorted(found.values(), key=len)


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = " ".join(text.split())
        self.raw = text
        self.names: list[str] = []
        self.smooths: list[Smooth] = []
        self.randoms: list[Random] = []
        self.infection: Infection | None = None

    def refuse(self, problem: str) -> NoReturn:
        raise ValueError(f"The formula {self.text[:120]!r} {problem}")

    def formula(self) -> Formula:
        left, tilde, right = self.raw.partition("~")
        if not (tilde and left.strip() and right.strip()):
            self.refuse('needs a parameter, a ~ and terms, as in "p ~ age + sex".')
        intercept, products = self.sum(self.tree(right), outermost=True)
        # A spline's straight part, and the levels that it differs by, are ordinary terms.
        for column, by in self.smooths:
            products.append((Use(column),))
            if by is not None:
                products += [(Use(by, "factor"),), (Use(by, "factor"), Use(column))]
        smooths, randoms = tuple(dict.fromkeys(self.smooths)), tuple(dict.fromkeys(self.randoms))
        fixed = tuple(_distinct(products))
        return Formula(self.text, left.strip(), intercept, fixed, smooths, randoms, self.infection)

    def tree(self, right: str) -> ast.expr:
        tokens = []
        for quoted, name, symbol, other in _TOKEN.findall(right):
            if other:
                self.refuse(
                    f"holds {other!r}. Its terms are {_TERMS}. Put a column's name in backticks "
                    "if it has other characters, and compute anything else as a new column."
                )
            if not symbol:
                self.names.append(quoted or name)
            tokens.append(_AS_PYTHON.get(symbol, symbol) or f"v{len(self.names) - 1}")
        if len(tokens) > _MAX_TOKENS:
            self.refuse(f"has over {_MAX_TOKENS} words and signs. Use fewer terms.")
        try:
            return ast.parse(" ".join(tokens), mode="eval").body
        except SyntaxError:
            self.refuse(
                "can't be read. Join its terms with +, close each bracket, and put a name that "
                "has spaces in backticks, as in `age group`."
            )

    def name(self, node: ast.AST | str | None) -> str:
        if not isinstance(placeholder := node.id if isinstance(node, ast.Name) else node, str):
            self.refuse(f"has a term where a column's name belongs. Its terms are {_TERMS}.")
        return self.names[int(placeholder[1:])]

    def sum(self, node: ast.expr, outermost: bool) -> tuple[bool, list[Product]]:
        """Whether it has an intercept, and its products."""
        match node:
            case ast.Constant(value=0 | 1 as value):
                return value == 1, []
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=1)):
                return False, []
            case ast.BinOp(left=left, op=ast.Sub(), right=ast.Constant(value=1)):
                return False, self.sum(left, outermost)[1]
            case ast.BinOp(left=left, op=ast.Add(), right=right):
                first, second = self.sum(left, outermost), self.sum(right, outermost)
                return first[0] and second[0], first[1] + second[1]
            case ast.BinOp(op=ast.BitOr() | ast.BitXor()) if outermost:
                self.random(node)
                return True, []
            case ast.Call(func=ast.Name() as function) if outermost and self.name(function) == "s":
                self.smooth(node)
                return True, []
            case ast.Call(func=ast.Name() as call) if outermost and self.name(call) == "catalytic":
                self.catalytic(node)
                return True, []
        return True, self.products(node)

    def products(self, node: ast.expr) -> list[Product]:
        match node:
            case ast.Name():
                return [(Use(self.name(node)),)]
            case ast.Call(func=ast.Name() as function):
                return [(self.call(self.name(function), node),)]
            case ast.BinOp(left=left, op=ast.Add() | ast.Pow() | ast.Mult() | ast.Div() as op):
                first, second = self.products(left), self.products(node.right)
                if isinstance(op, ast.Add):
                    found = first + second
                elif isinstance(op, ast.Div):
                    found = first + [sum(first, ()) + b for b in second]
                else:
                    found = [a + b for a in first for b in second]
                    found = first + second + found if isinstance(op, ast.Mult) else found
                if len(found := _distinct(found)) > _MAX_TERMS:
                    self.refuse(f"expands to over {_MAX_TERMS} terms. Use fewer interactions.")
                return found
        self.refuse(
            f"has a term that isn't understood. Its terms are {_TERMS}. Put a name that has a "
            "hyphen or starts with a digit in backticks."
        )

    def call(self, function: str, node: ast.Call) -> Use:
        if function == "s":
            self.refuse("has s() inside another term. For a curve in each level, use s(x, by=f).")
        if function == "catalytic":
            self.refuse("has catalytic() inside another term. Add others to it: they multiply it.")
        if function not in ("C", "log"):
            self.refuse(
                f"calls {function}(). Its terms are {_TERMS}: compute any other as a column."
            )
        if len(node.args) != 1 or node.keywords:
            self.refuse(f"must give {function}() one column and nothing else.")
        return Use(self.name(node.args[0]), "factor" if function == "C" else "log")

    def smooth(self, node: ast.Call) -> None:
        options = {self.name(keyword.arg): keyword.value for keyword in node.keywords}
        if len(node.args) != 1 or set(options) - {"by"}:
            self.refuse("must write a spline as s(x) or s(x, by=f). Its smoothness is estimated.")
        by = self.factors(options["by"]) if options else [(None,)]
        if len(by) > 1 or len(by[0]) > 1:
            self.refuse("must give s(x, by=f) one factor. Combine several in a new column.")
        self.smooths.append(Smooth(self.name(node.args[0]), by[0][0]))

    def catalytic(self, node: ast.Call) -> None:
        options = {self.name(keyword.arg): keyword.value for keyword in node.keywords}
        given = options.get("breaks", ast.List([]))
        items = given.elts if isinstance(given, ast.List | ast.Tuple) else [given]
        numbers = [x.value if isinstance(x, ast.Constant) else None for x in items]
        breaks = sorted({float(x) for x in numbers if isinstance(x, int | float)})
        flag = options.get("smooth")
        word = self.name(flag).lower() if isinstance(flag, ast.Name) else "" if flag else "false"
        if (
            self.infection
            or len(node.args) != 1
            or set(options) - {"breaks", "smooth"}
            or None in numbers
            or word not in ("true", "false")
            or (breaks and word == "true")
        ):
            self.refuse(
                "must have just one of catalytic(age), catalytic(age, breaks=[5, 15]) and "
                "catalytic(age, smooth=True)."
            )
        self.infection = Infection(self.name(node.args[0]), tuple(breaks), word == "true")

    def random(self, node: ast.BinOp) -> None:
        intercept, slopes = self.sum(node.left, outermost=False)
        if slopes and isinstance(node.op, ast.BitOr):
            self.refuse(
                "asks for correlated slopes, which aren't supported. Write || for |, as in "
                "(x || g), and put each random term in brackets."
            )
        if isinstance(node.right, ast.BinOp) and isinstance(node.right.op, ast.Add | ast.Mult):
            self.refuse(
                "has a sum after a bar. Give each factor its own brackets: (1 | a) + (1 | b)."
            )
        if not (intercept or slopes):
            self.refuse("has a random term with nothing in it. Write (1 | g), or take it out.")
        for factors in self.factors(node.right):
            self.randoms.append(Random(factors, intercept, tuple(_distinct(slopes))))

    def factors(self, node: ast.expr) -> list[tuple[str, ...]]:
        return [tuple(use.column for use in product) for product in self.products(node)]
