"""One module or package per suite, whose name is the suite's command.

Its docstring is the help text. It defines `add_arguments(parser)` and `run_suite(args, report)`.
"""
