"""Formula operators. They select the inputs, and the pairs of them that are known to interact."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from gpwidget.data.frames import normalize_name
from gpwidget.data.messages import format_quoted

MAX_FORMULA_LENGTH = 50_000
DOT = "<all other columns>"
_OPERATOR_HINTS = {
    "|": "Put parentheses around a group effect, as in 'y ~ x + (1 | group)'.",
    "||": "Put parentheses around a group effect, as in 'y ~ x + (1 + x || group)'.",
    "/": "To divide, write I(a / b). For nesting write a + b: a GP holds their interaction.",
    "in": "For nesting write a + b: a GP holds their interaction.",
}


def split_sides(formula: str) -> tuple[str, str]:
    """Return the text to the left and to the right of the tilde."""
    if not isinstance(formula, str):
        raise TypeError(f"The formula must be text such as 'y ~ x', not {type(formula).__name__}.")
    if len(formula) > MAX_FORMULA_LENGTH:
        raise ValueError(
            f"The formula has {len(formula):,} characters; the limit is {MAX_FORMULA_LENGTH:,}. "
            "Write 'y ~ .' for all columns."
        )
    formula = normalize_name(formula)
    tildes = [
        formula.index("~", token.source_start)
        for token in _tokenize_formula(formula)
        if token.kind.value == "operator" and "~" in token.token
    ]
    if len(tildes) != 1 or not formula[tildes[0] + 1 :].strip():
        raise ValueError(
            f"A formula has one ~, with the inputs on its right, as in 'y ~ a + b' or 'y ~ .'; "
            f"got {format_quoted(formula)}."
        )
    return formula[: tildes[0]].strip(), formula[tildes[0] + 1 :].strip()


def iter_signed_terms(right: str, columns: Collection[str]) -> Iterator[tuple[bool, bool, str]]:
    """Yield (is added, is in a product, source or DOT) for each operand of `right`, in order."""
    # An explicit stack, as a sum of thousands of names is too deep for recursion.
    stack = [(True, False, _parse_terms(right, columns))]
    while stack:
        adds, multiplied, node = stack.pop()
        if not hasattr(node, "operator"):
            yield from ((adds, multiplied, source) for source in _iter_leaf_sources(adds, node))
            continue
        symbol, arguments = node.operator.symbol, list(node.args)
        is_product = symbol in (":", "*", "^", "**")
        if is_product and not adds:
            raise ValueError(
                "An interaction cannot be removed from a GP. For effects that only add up, "
                "write 'y ~ gp(a) + gp(b)'."
            )
        if symbol in ("^", "**"):
            base = arguments[0]
            if not hasattr(base, "operator") and base.token != DOT:
                raise ValueError(
                    f"A GP finds curvature itself, so write {base.token} alone. "
                    f"To use a power as the input, write I({base.token}**2)."
                )
            arguments = [base]
        signs = [adds] * len(arguments)
        if symbol == "-":
            signs[-1] = not adds
        for sign, argument in zip(reversed(signs), reversed(arguments), strict=True):
            stack.append((sign, multiplied or is_product, argument))


def select_terms(
    right: str, columns: Collection[str], labels: Mapping[str, Collection[str]]
) -> tuple[set[str], list[tuple[set[str], set[str]]]]:
    """Return the labels left after R's term algebra, and those on the two sides of each product.

    `labels` maps each source from `iter_signed_terms` to the terms that it denotes. Subtraction
    removes main effects only, so `a*b - a` still uses `a`.
    """
    nodes = [_parse_terms(right, columns)]
    for node in nodes:  # breadth-first, so that the reversed order visits operands first
        nodes += _get_operands(node)
    results: dict[int, tuple[set[str], set[str]]] = {}  # main effects, labels in interactions
    products = []
    for node in reversed(nodes):
        if not hasattr(node, "operator"):
            results[id(node)] = {*labels.get(_get_source(node), ())}, set()
            continue
        symbol, operands = node.operator.symbol, [results.pop(id(n)) for n in _get_operands(node)]
        if symbol in ("^", "**"):
            symbol = "+" if getattr(node.args[1], "token", "") == "1" else "*"
            operands *= 2
        if len(operands) == 1:
            operands.insert(0, (set(), set()))
        (main, interacting), (other_main, other_interacting) = operands
        first, second = main | interacting, other_main | other_interacting
        interacting = interacting | other_interacting
        if node.operator.symbol in (":", "*") and not (first and second):
            raise ValueError(
                f"An operand of {symbol!r} in {format_quoted(right)} contains no inputs."
            )
        if symbol in (":", "*") and len(first | second) > 1:
            interacting = first | second
            products.append((first, second))
        if symbol == "-":
            main = main - other_main
        else:
            main = main & other_main if symbol == ":" else main | other_main
        results[id(node)] = main, interacting
    return set.union(*results[id(nodes[0])]), products


def _get_operands(node: Any) -> list[Any]:
    """Return the operands of `node` that are terms, which excludes an exponent."""
    if not hasattr(node, "operator"):
        return []
    return list(node.args)[: 1 if node.operator.symbol in ("^", "**") else None]


def _get_source(token: Any) -> str:
    return f"`{token.token}`" if token.kind.value == "name" and token.token != DOT else token.token


def extract_python_sources(formula: str) -> list[str]:
    """Return the parts of `formula` that are Python code, or [] if it cannot be parsed."""
    try:
        left, right = split_sides(formula)
        terms = [token.token for token in _tokenize_formula(right) if token.kind.value == "python"]
    except ValueError:
        return []
    return terms if left.isidentifier() else [left, *terms]


def split_group_term(source: str) -> tuple[str, str, str] | None:
    """Split (1 + x | a:b) into ("1 + x", "|", "a@b"). Return None for any other kind of term."""
    tokens = _tokenize_formula(source) if source.startswith("(") else []
    bars = [token for token in tokens if _is_bar(token)]
    if not bars:
        return None
    start, bar = source.index("|", bars[0].source_start), bars[0].token
    characters = list(source)
    for token in tokens:
        if (token.kind.value, token.token) != ("operator", ":"):
            continue
        if token.source_start < start:
            raise ValueError(
                f"Could not read {format_quoted(source)}: a group's slope cannot be an "
                "interaction. For the slope of a product of numbers, write (I(a * b) | g); for an "
                "effect of each level of a factor a within g, write (1 | g:a)."
            )
        characters[source.index(":", token.source_start)] = "@"
    effects, groups = source[1:start].strip(), "".join(characters[start + len(bar) : -1]).strip()
    if len(bars) > 1 or not (effects and groups):
        raise ValueError(f"Could not read {format_quoted(source)}. Write (1 | g) or (1 + x | g).")
    return effects, bar, groups


def _is_bar(token: Any) -> bool:
    return token.kind.value == "operator" and token.token in ("|", "||")


def _merge_group_tokens(right: str) -> list[Any]:
    """Tokenize `right`, merging each (effects | groups) into a single token."""
    from formulaic.parser.types import Token

    tokens: list[Any] = []
    open_indices = []
    for token in _tokenize_formula(right):
        tokens.append(token)
        if (token.kind.value, token.token) == ("context", "("):
            open_indices.append(len(tokens) - 1)
        elif (token.kind.value, token.token) == ("context", ")") and open_indices:
            first = open_indices.pop()
            if any(map(_is_bar, tokens[first:])):
                source = right[tokens[first].source_start : token.source_start + 1]
                tokens[first:] = [Token(source, kind="python")]
    return tokens


def _iter_leaf_sources(adds: bool, token: Any) -> Iterator[str]:
    if token.token == DOT:
        if not adds:
            raise ValueError("'.' cannot be subtracted. Name the inputs to keep instead.")
        yield DOT
    elif token.kind.value != "value":
        yield _get_source(token)
    elif token.token not in ("0", "1"):
        raise ValueError(
            f"{token.token} is not a term. Put backticks around a column with such a name, "
            "and arithmetic inside I(), as in I(2 * x)."
        )
    elif adds != (token.token == "1"):
        raise ValueError("A GP has no intercept to remove. For a prior mean of zero, pass mean=0.")


def _tokenize_formula(text: str) -> list[Any]:
    from formulaic.errors import FormulaicError
    from formulaic.parser.algos.tokenize import tokenize

    try:
        return list(tokenize(text))
    except FormulaicError as error:
        raise _make_syntax_error(text, error) from None


def _parse_terms(right: str, columns: Collection[str]) -> Any:
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultOperatorResolver
    from formulaic.parser.algos.tokens_to_ast import tokens_to_ast
    from formulaic.parser.types import Token

    tokens = [
        Token(DOT, kind="name") if (token.token, token.kind.value) == (".", "value") else token
        for token in _merge_group_tokens(right)
    ]
    for token in tokens:
        if token.kind.value == "operator" and token.token in _OPERATOR_HINTS:
            raise ValueError(_OPERATOR_HINTS[token.token])
    try:
        tree = tokens_to_ast(tokens, DefaultOperatorResolver())
    except FormulaicError as error:
        raise _make_syntax_error(right, error, columns) from None
    if tree is None:
        raise ValueError(f"The formula names no inputs in {format_quoted(right)}.")
    return tree


def _make_syntax_error(text: str, error: Exception, columns: Collection[str] = ()) -> ValueError:
    unquoted = (name for name in columns if not name.isidentifier() and f"`{name}`" not in text)
    example = next((name for name in unquoted if name and name in text), "body mass")
    return ValueError(
        f"Could not read {format_quoted(text)} in the formula. {str(error).splitlines()[0]} Join "
        f"terms with +, and put backticks around a name with spaces or symbols, as in `{example}`."
    )
