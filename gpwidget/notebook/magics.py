"""The %gp line magic."""

import inspect
import re
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

from IPython.core.error import UsageError
from IPython.core.magic import Magics, line_magic, magics_class, needs_local_scope, no_var_expand
from IPython.display import display

from gpwidget.estimators.formula import build_estimator

_USAGE = "Usage: %gp NAME = FORMULA --data TABLE [--background]. See %gp --help."
_OPTION = re.compile(r"""`[^`]*`|"[^"]*"|'[^']*'|(?:^|\s)--([A-Za-z][\w-]*)=?""")
_BINDING = re.compile(r"\s*([^\W\d]\w*)\s*=(?!=)(.*)", re.DOTALL)


@magics_class
class GPMagics(Magics):
    def __init__(self, shell: Any) -> None:
        super().__init__(shell)
        self._fits: WeakValueDictionary[str, Any] = WeakValueDictionary()

    @no_var_expand
    @needs_local_scope
    @line_magic
    def gp(self, line: str, local_ns: dict[str, Any] | None = None) -> Any:
        """Fit a Gaussian process with the dashboard live, and bind the model to a name.

        Usage::

            %gp model = mpg ~ weight + horsepower + origin --data cars
            %gp model = log(price) ~ . --data homes.dropna() --kernel matern32 --background

        Options:

        --data TABLE     A pandas or polars frame; any Python expression.
        --background     Return at once and sample in the background; model.wait() blocks.
        --family NAME    gaussian (the default), binomial or poisson.
        --NAME VALUE     Any parameter of the estimator, as in --draws 500 or --random-state 0.
        --help           Show this text.

        An interrupt leaves the name bound to the model, with its draws so far.
        Without "NAME =" the model is returned. A fit that this one replaces is stopped.
        """
        name, formula, options = _parse_line(line)
        if "help" in options or line.strip() in ("", "-h"):
            print(inspect.getdoc(GPMagics.gp))
            return None
        if "~" not in formula or not options.get("data"):
            raise UsageError(f"%gp needs a formula and --data. {_USAGE}")
        assert self.shell is not None
        names = {**self.shell.user_ns, **(local_ns or {})}
        background = options.pop("background", None)
        if background:
            raise UsageError(f"--background takes no value, but {background!r} follows. {_USAGE}")
        data = _evaluate_option("data", options.pop("data"), names)
        parameters = {key: _parse_parameter(key, text, names) for key, text in options.items()}
        try:
            model, extra = build_estimator(
                formula, parameters.pop("family", "gaussian"), parameters
            )
        except TypeError as error:
            raise UsageError(f"{error}. {_USAGE}") from None

        dashboard = model.widget()
        dashboard.is_awaited = background is None
        try:
            # Formula variables are resolved in the frame that calls `start`.
            eval("_start()", names, {"_start": partial(model.start, data, **extra)})
        except (ValueError, TypeError) as error:
            # On invalid data, keep the earlier model bound to `name` and suppress the traceback.
            dashboard.close()
            lines = [f"{type(error).__name__}: {error}"]
            error._render_traceback_ = lambda: lines  # type: ignore[union-attr]
            raise
        if name:
            self.shell.user_ns[name] = model
        # Stop any earlier fit with the same `name` or `line`, which would become unreachable.
        replaced, self._fits[name or line] = self._fits.get(name or line), model
        try:
            if replaced is not None:
                replaced.stop()
            display(dashboard)
            if background is None:
                model.wait()
        except KeyboardInterrupt:
            model.stop()
            raise
        finally:
            dashboard.is_awaited = False
        return None if name else model


def _parse_line(line: str) -> tuple[str | None, str, dict[str, str]]:
    """Return the variable name, the formula, and the text of each option."""
    flags = [match for match in _OPTION.finditer(line) if match[1]]
    ends = [*(match.start() for match in flags), len(line)]
    options = {
        match[1].replace("-", "_"): line[match.end() : end].strip()
        for match, end in zip(flags, ends[1:], strict=True)
    }
    binding = _BINDING.match(line[: ends[0]])
    name, formula = binding.groups() if binding else (None, line[: ends[0]])
    formula = formula.strip()
    if len(formula) > 1 and formula[0] == formula[-1] and formula[0] in "'\"":
        formula = formula[1:-1]
    return name, formula, options


def _evaluate_option(option: str, text: str, names: dict[str, Any]) -> Any:
    try:
        return eval(text, names)
    except (NameError, SyntaxError) as error:
        raise UsageError(f"Could not evaluate --{option} {text}: {error}") from None


def _parse_parameter(option: str, text: str, names: dict[str, Any]) -> Any:
    """Evaluate `text`, or return it as a string if it is a lowercase word not in `names`."""
    is_word = re.fullmatch(r"[a-z][\w-]*", text) is not None
    return text if is_word and text not in names else _evaluate_option(option, text, names)
