"""The tool. Its signature and docstring are what the model is shown."""

import ast
import operator

MAX_CHARACTERS = 200
_OPERATIONS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul}


def calculate(expression: str) -> str:
    """Work out an expression of whole numbers.

    Args:
        expression: It may use +, -, * and brackets, as in (12 + 5) * 3.
    """
    if len(expression) > MAX_CHARACTERS:
        return f"Error: use at most {MAX_CHARACTERS} characters."
    try:
        return str(_value(ast.parse(expression.strip(), mode="eval").body))
    except (SyntaxError, ValueError):
        return "Error: use only whole numbers, +, -, * and brackets."


def _value(node: ast.expr) -> int:
    """Never `eval`: the text is the model's."""
    match node:
        case ast.Constant(value=int(number)):
            return int(number)
        case ast.UnaryOp(op=ast.USub(), operand=inner):
            return -_value(inner)
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATIONS:
            return _OPERATIONS[type(op)](_value(left), _value(right))
    raise ValueError("not arithmetic")
