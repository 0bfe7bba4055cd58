"""Benchmarks of gpwidget beside other libraries. Run `python -m benchmarks --help`."""
