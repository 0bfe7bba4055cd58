"""Experimental design: search spaces, acquisition functions and their maximisation."""
