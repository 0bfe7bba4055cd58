"""Small tables in which a few features of the library, and a few awkward traits, meet."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

import gpwidget as gw

TERMS = ["gaps", "factor", "ordered", "date", "level", "slope", "offset", "cyclic", "sphere"]
TERMS += ["linear", "periodic"]
TRAITS = ["tiny", "constant input", "twin input", "factors alone", "wide", "replicates", "copies"]
TRAITS += ["far row", "constant y"]
SETTINGS = {
    "named prior": {"prior": "knn"},
    "subset prior": {"prior": "subset"},
    "joint only": {"additive": False},
    "rough": {"kernel": "matern32"},
}
GAUSSIAN_SETTINGS = {
    "student": {"robust": True},
    "vecchia": {"solver": "vecchia"},
    "lowrank": {"solver": "lowrank"},
    "linear mean": {"mean": "linear"},
    "interpolating": {"noise_sd": 0},
}
NOISES = ["skewed", "zeros", "negative", "two values", "noise-free", "varying", "outliers", "bars"]
NOISES += ["heavy", "log"]
COMMON = [*TERMS, *TRAITS, *SETTINGS, "weights"]
FEATURES = {
    "number": [*COMMON, *GAUSSIAN_SETTINGS, *NOISES, "censored", "times"],
    "count": [*COMMON, "undispersed", "extra zeros"],
    "trials": [*COMMON, "undispersed"],
    "label": COMMON,
    "labels": COMMON,
    "ordered labels": COMMON,
}
FAMILIES = {"number": "gaussian", "count": "poisson", "ordered labels": "ordinal"}


@dataclass
class Case:
    response: str
    features: tuple[str, ...]
    seed: int = 0

    def __post_init__(self):
        self.rng, self.terms = np.random.default_rng(self.seed), []
        rows = self.rng.integers(1, 13) if "tiny" in self else self.rng.integers(25, 70)
        rows = 120 if "many" in self else rows
        self.table = pd.DataFrame(index=range(rows + 6))
        self.left = "log(y)" if "log" in self else "y"
        self._generate_response(self._generate_inputs())
        self._add_data_defects()
        self.table, self.new = self.table[6:], self.table[:6]

    def __contains__(self, feature):
        return feature in self.features

    @property
    def formula(self):
        return f"{self.left} ~ {' + '.join(self.terms)}"

    @property
    def parameters(self):
        given = {"random_state": 0, "n_jobs": 1, "progress": False, "chains": 2, "draws": 10}
        for name, setting in (SETTINGS | GAUSSIAN_SETTINGS).items():
            given |= setting if name in self else {}
        given |= {"dispersion": False} if "undispersed" in self else {}
        given |= {"weights": "weight"} if "weights" in self else {}
        return given | ({"noise_sd": "bar"} if "bars" in self else {})

    def fit(self, table=None, **parameters):
        table = self.table if table is None else table
        family = FAMILIES.get(self.response, "binomial")
        return gw.gp(self.formula, table, family, **(self.parameters | parameters))

    def _add_input(self, name, values, term=None):
        self.table[name] = values
        self.terms += [name] if term is None else [term] * bool(term)
        return self.table[name].to_numpy()

    def _generate_inputs(self):
        rng, rows, add = self.rng, len(self.table), self._add_input
        f = np.zeros(rows)
        if "factors alone" not in self:
            a, b = rng.random((2, rows))
            a, b = (np.round(3 * a) / 3, np.round(b)) if "replicates" in self else (a, b)
            f += np.sin(4 * add("a", a)) + a * add("b", b)
        if "factor" in self or "factors alone" in self:
            f += add("kind", rng.choice(["p", "q", "r"], rows)) == "q"
        if "ordered" in self:
            ranks = rng.integers(0, 4, rows)
            add("rank", pd.Categorical.from_codes(ranks, ["low", "mid", "high", "top"], True))
            f += ranks / 3
        if "date" in self:
            add("day", pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.permutation(rows), "D"))
        if "level" in self or "slope" in self:
            term = "(1 + dose | g)" if "slope" in self else "(1 | g)"
            g = add("g", rng.integers(0, 7, rows), term)
            f += rng.normal(0, 0.5, 7)[g]
            if "slope" in self:
                f += rng.normal(0.5, 0.5, 7)[g] * add("dose", rng.random(rows))
        if "offset" in self:
            f += add("known", rng.normal(0, 0.5, rows), "offset(known)")
        if "cyclic" in self:
            f += np.cos(add("hour", rng.uniform(0, 24, rows), "cyclic(hour, 24)") * np.pi / 12)
        if "sphere" in self:
            add("lon", rng.uniform(-180, 180, rows), "")
            f += add("lat", rng.uniform(-80, 80, rows), "sphere(lon, lat)") / 80
        if "linear" in self:
            f += 0.5 * add("line", rng.normal(size=rows), "linear(line)")
        if "periodic" in self:
            f += np.sin(2 * np.pi * add("time", rng.uniform(0, 5, rows), "periodic(time, 1)"))
        if "constant input" in self:
            add("fixed", 3.0)
        if "twin input" in self:
            add("twin", self.table.iloc[:, 0])
        for column in range((rows + 3) * ("wide" in self)):
            add(f"idle{column}", rng.random(rows))
            self.table = self.table.copy()
        return np.zeros(rows) if "constant y" in self else f - f.mean()

    def _generate_response(self, f):
        rng, table = self.rng, self.table
        if self.response == "number":
            table["y"] = self._add_noise(f)
            if "censored" in self:
                lower, upper = table.y.quantile([0.2, 0.85])
                self.left = f"censored({self.left}, lower={lower}, upper={upper})"
            if "times" in self:
                times, ends = np.exp(table.y), rng.exponential(3, len(f))
                table["y"], table["event"] = np.minimum(times, ends), times < ends
                self.left = "Surv(y, event)"
        elif self.response == "count":
            table["y"] = rng.poisson(np.exp(1 + f) * rng.gamma(5, 0.2, len(f)))
            if "extra zeros" in self:
                table["y"] = rng.poisson(np.exp(2.5 + f)) * (rng.random(len(f)) > 0.3)
        elif self.response == "trials":
            self.left, table["total"] = "cbind(y, total - y)", rng.integers(1, 20, len(f))
            table["y"] = rng.binomial(table.total, expit(rng.normal(f, 0.4)))
        else:
            cuts = [0] if self.response == "label" else [-0.6, 0.6]
            table["y"] = np.array(["mid", "apt", "top"])[np.digitize(rng.logistic(f, 0.3), cuts)]
        if self.response == "ordered labels":
            table["y"] = pd.Categorical(table.y, ["mid", "apt", "top"], ordered=True)
        if "constant y" in self and self.response in ("count", "trials"):
            table["y"] = 0

    def _add_noise(self, f):
        rng, rows = self.rng, len(f)
        sd = np.full(rows, 0.0 if "noise-free" in self or "constant y" in self else 0.15)
        sd *= np.exp(1.5 * f) if "varying" in self else 1
        if "bars" in self:
            sd *= rng.uniform(0.3, 2, rows)
            self.table["bar"] = sd * rng.choice([1, 0.2])
        y = f + sd * (rng.standard_t(2, rows) if "heavy" in self else rng.normal(size=rows))
        y = np.exp(1.5 * np.minimum(y, 6)) if {"skewed", "zeros", "log"} & {*self.features} else y
        y = np.maximum(y - np.quantile(y, 0.2), 0) if "zeros" in self else y
        y = 1.0 * (y > np.median(y)) if "two values" in self else y
        if "outliers" in self:
            y[-1 - rows // 30 :] += 30 * (1 + y.std())
        return y + 0.1 if "log" in self else -y if "negative" in self else y

    def _add_data_defects(self):
        rng, table = self.rng, self.table
        if "far row" in self and "a" in table:
            table.loc[table.index[-1], "a"] = 1e7
        if "gaps" in self:
            for name in table.columns.difference(["y", "total", "bar", "known", "event"]):
                table[name] = table[name].mask(rng.random(len(table)) < 0.15)
        if "weights" in self:
            table["weight"] = rng.uniform(0.3, 2.5, len(table))
        if "copies" in self:
            numbers = table.select_dtypes(float).columns
            rounded = table[6:].assign(**table[6:][numbers].round(6))
            self.table = pd.concat([table, rounded], ignore_index=True)
