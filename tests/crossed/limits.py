"""The sizes at which the code changes path, lowered so that small tables reach beyond them."""

import sys

ROW_LIMITS = {
    "solvers.local_experts._LEAF_SIZE": 16,
    "solvers.latent.cavities._MIN_LOW_RANK_ROWS": 40,
    "fitting.config.FIRST_STAGE_ROW_COUNT": 50,
    "fitting.config.MISSING_PILOT_ROW_COUNT": 50,
    "families.cells._PILOT_ROWS": 50,
    "solvers.MAX_EXACT_ROWS": 80,
    "families.residuals._MAX_ROWS": 80,
    "solvers.plans._MIN_CELL_ROWS": 80,
    "solvers.plans.ALWAYS_DENSE_ROWS": 110,
    "solvers.inducing_points.CORESET_SIZE": 210,
    "families.cells._SMOOTHED_ROWS": 210,
    "solvers.plans.MAX_DENSE_ROWS": 210,
}
INPUT_LIMITS = {
    "model.geometry._MAX_DIRECT_COLUMNS": 31,
    "posterior.influence.importance.MAX_INPUTS": 31,
    "posterior.named._MIN_BROADCAST_INPUTS": 31,
    "reports.summary._MAX_INPUTS_COMPARED": 31,
    "model.assembly.MAX_ADDITIVE_EFFECTS": 33,
    "posterior.influence.effects._MAX_NARROW_INPUTS": 33,
    "model.assembly._MAX_PRINCIPAL_COMPONENTS": 35,
    "model.assembly.MAX_BANDWIDTH_COUNT": 35,
}
LEVEL_LIMITS = {"model.additive_effects._MAX_LEVELS": 10}


def reduce_limits(limits, monkeypatch):
    """Also in the modules that have imported a limit by its name."""
    modules = [module for name, module in sys.modules.items() if name.startswith("gpwidget")]
    for path, value in limits.items():
        home, name = f"gpwidget.{path}".rsplit(".", 1)
        real = getattr(sys.modules[home], name)
        assert value < real
        monkeypatch.setattr(sys.modules[home], name, value)
        for module in modules * (not name.startswith("_")):
            if vars(module).get(name) is real:
                monkeypatch.setattr(module, name, value)
