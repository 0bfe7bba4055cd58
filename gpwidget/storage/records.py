"""The classes that a saved model contains, and their encoding as builtins and arrays."""

from collections import ChainMap
from collections.abc import Callable
from dataclasses import fields
from typing import Any

import numpy as np

from gpwidget.data.formulas.captured import Captured
from gpwidget.data.formulas.expressions import Expression
from gpwidget.data.formulas.recipe import Recipe
from gpwidget.data.missing.copula import Copula
from gpwidget.data.missing.values import MissingValues
from gpwidget.data.response import Response
from gpwidget.data.row_labels import RowLabels
from gpwidget.data.schema import Schema
from gpwidget.data.table import Table, Term
from gpwidget.families.cells import Cells
from gpwidget.families.reference import Adjustments, Margin, Reference
from gpwidget.families.student import PseudoData, Tails
from gpwidget.inference.interval_problems import CensoredProblem, OrdinalProblem, PiledProblem
from gpwidget.inference.latent_problems import DensityProblem, LatentProblem
from gpwidget.inference.log_likelihood import Candidate
from gpwidget.inference.mcmc.draws import Draws
from gpwidget.inference.problem import Problem, SamplerSettings
from gpwidget.inference.result import FitResult
from gpwidget.model.additive_effects import AdditiveEffects, Basis
from gpwidget.model.bandwidths import Bandwidths
from gpwidget.model.features import Columns, Periodic, Rotated
from gpwidget.model.geometry import Sphere
from gpwidget.model.log_priors import LogPrior
from gpwidget.model.noise import AdditiveNoise, NoiseCurves
from gpwidget.model.priors import PRIORS
from gpwidget.model.products import Harmonics, Indicators, Product, Ramps, StandardScore
from gpwidget.model.settings import ModelSettings
from gpwidget.model.structure import Component, Structure
from gpwidget.model.terms import TERMS
from gpwidget.model.terms.interactions import Interactions
from gpwidget.model.transforms import PowerTransform
from gpwidget.solvers.latent.expectation_propagation import Sites

TAG = "__record__"

# These keys and the dataclasses' fields define the format; the classes may be renamed or moved. A
# new field needs a default that preserves the behaviour of old files, or else a migration.
RECORDS: dict[str, Any] = {
    # The data
    "table": Table,
    "schema": Schema,
    "gaps": MissingValues,
    "copula": Copula,
    "response": Response,
    "row_labels": RowLabels,
    "formula": Recipe,
    "formula_term": Term,
    "expression": Expression,
    "captured_variables": Captured,
    # The settings
    "problem": Problem,
    "latent_problem": LatentProblem,
    "density_problem": DensityProblem,
    "censored_problem": CensoredProblem,
    "piled_problem": PiledProblem,
    "ordinal_problem": OrdinalProblem,
    "model_settings": ModelSettings,
    "sampler_settings": SamplerSettings,
    **{f"{name}_prior": prior for name, prior in PRIORS.items()},
    # The models
    "structure": Structure,
    "component": Component,
    "bandwidths": Bandwidths,
    "log_prior": LogPrior,
    "column_features": Columns,
    "sphere": Sphere,
    "periodic_features": Periodic,
    "rotated_features": Rotated,
    "own_effects": AdditiveEffects,
    "own_effects_basis": Basis,
    "product": Product,
    "harmonics": Harmonics,
    "ramps": Ramps,
    "indicators": Indicators,
    "standard_score": StandardScore,
    "interactions": Interactions,
    "additive_noise": AdditiveNoise,
    "noise_curves": NoiseCurves,
    "power_transform": PowerTransform,
    "pseudo_data": PseudoData,
    "tails": Tails,
    "density_cells": Cells,
    "density_reference": Reference,
    "density_margin": Margin,
    "density_adjustments": Adjustments,
    # The posterior
    "run": FitResult,
    "candidate": Candidate,
    "sites": Sites,
    "draws": Draws,
}
# Cached properties that are also saved, because a later version may compute them differently.
_PINNED = {"density_problem": ("cells",)}


def encode_records(content: Any) -> Any:
    """Convert each record in `content` to a dict of its fields, tagged with its name."""
    names = {record: name for name, record in _get_record_types().items()}

    def encode_value(value: Any) -> Any:
        if name := names.get(type(value)):
            keys = [*(field.name for field in fields(value)), *_PINNED.get(name, ())]
            return {TAG: name, **{key: encode_value(getattr(value, key)) for key in keys}}
        if isinstance(value, np.random.Generator):
            return {TAG: "generator", "state": value.bit_generator.state}
        if isinstance(value, np.random.RandomState):
            return {TAG: "random_state", "state": value.get_state(legacy=False)}
        if isinstance(value, np.number | np.bool_ | np.str_):
            return value.item()
        return map_items(encode_value, value)

    return encode_value(content)


def decode_records(value: Any) -> Any:
    value = map_items(decode_records, value)
    if not (isinstance(value, dict) and TAG in value):
        return value
    name = value.pop(TAG)
    if name in ("generator", "random_state"):
        return _restore_generator(name, value["state"])
    pinned = {key: value.pop(key) for key in _PINNED.get(name, ()) if key in value}
    record = _get_record_types()[name](**value)
    vars(record).update(pinned)
    return record


def map_items(function: Callable[[Any], Any], value: Any) -> Any:
    """Apply `function` to the items of a plain dict, tuple or list; return other values as is."""
    if type(value) is dict:
        return {key: function(item) for key, item in value.items()}
    if type(value) in (tuple, list):
        return type(value)(map(function, value))
    return value


def _get_record_types() -> ChainMap[str, Any]:
    return ChainMap(RECORDS, *(dict(kind.records) for kind in TERMS.values()))


def _restore_generator(
    name: str, state: dict[str, Any]
) -> np.random.Generator | np.random.RandomState:
    bits = getattr(np.random, state["bit_generator"])()
    if name == "generator":
        bits.state = state
        return np.random.Generator(bits)
    legacy = np.random.RandomState(bits)
    legacy.set_state(state)
    return legacy
