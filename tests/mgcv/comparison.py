"""glasskern's answers to the questions that mgcv was asked, and how far apart the two are.

Only the public interface is used. To print every figure: PYTHONPATH=tests python -m mgcv.comparison
"""

import json
from pathlib import Path

import numpy as np
from mgcv.simulated import TIMES, simulate
from scipy.special import logit
from scipy.stats import norm
from sklearn.base import clone

import glasskern as gk

ANSWERS = Path(__file__).with_name("answers.json")
MODELS = {
    "gaussian": gk.AdditiveRegressor(family="gaussian"),
    "binomial": gk.AdditiveClassifier(),
    "poisson": gk.AdditiveRegressor(family="poisson", exposure="years"),
    "gamma": gk.AdditiveRegressor(family="gamma"),
    "negative_binomial": gk.AdditiveRegressor(family="negative_binomial", exposure="years"),
    "tweedie": gk.AdditiveRegressor(family="tweedie", power=1.5),
    "ordered": gk.AdditiveClassifier(ordinal=True),
    "multinomial": gk.AdditiveClassifier(),
    "cox": gk.AdditiveSurvival(proportional=True),
    "location_scale": gk.HeteroscedasticRegressor(),
    "random_effect": gk.AdditiveRegressor(family="gaussian", groups="group"),
    "tensor_product": gk.AdditiveRegressor(family="gaussian"),
}
LEVEL = 0.9


def fit(name, table, **changes):
    """With the very terms that mgcv has, so without a search for pairs."""
    pairs = [("wave", "bend")] if name == "tensor_product" else 0
    model = clone(MODELS[name]).set_params(**{"interactions": pairs, **changes})
    return model.fit(table.X, table.y.squeeze())


def agreement(name, model, table, answer, level=LEVEL):
    """The figures that compare a model with mgcv's `answer`, by their measure and their subject.

    A `distance` is a root mean square difference over mgcv's root mean square standard error, and
    `midpoint` is that of the intervals' midpoints. `width` is the ratio of the intervals' widths.
    Each class and each time has its own figures.
    """
    figures, estimates = {}, _estimates(name, model, table, level)
    for subject, theirs in answer["estimates"].items():
        values, bounds = estimates[subject]
        assert np.shape(values) == np.shape(theirs["value"])
        error = _rms(theirs["se"])
        figures["distance", subject] = _rms(values - theirs["value"]) / error
        if bounds is not None:
            lower, upper = np.moveaxis(bounds, -1, 0)
            figures["midpoint", subject] = _rms((lower + upper) / 2 - theirs["value"]) / error
            figures["width", subject] = _rms(upper - lower) / np.ptp(norm.interval(LEVEL)) / error
    for term, theirs in answer.get("degrees_of_freedom", {}).items():
        figures["extra freedom", term] = model.summary()["degrees_of_freedom"][term] - theirs
    if "dispersion" in answer:
        figures["ratio", "dispersion"] = model.dispersion_ / answer["dispersion"]
    return figures


def _estimates(name, model, table, level):
    """Each subject's values on the scale of the link, with their intervals or else None."""
    new = table.new
    if name == "location_scale":
        mean, deviation = model.predict(new, return_std=True)
        return {"prediction": (mean, None), "log_deviation": (np.log(deviation), None)}
    if name == "multinomial":
        return {"classes": _classes(model, new, level)}

    found = {"curve": _term(model, "wave", list(new["wave"]), level)}
    if name == "ordered":
        found["classes"] = _classes(model, new, level)
        found["thresholds"] = model.thresholds_ - model.explain(table.X).sum(axis=1).mean(), None
    elif name == "cox":
        centre = np.log(model.predict(table.X)).mean()
        found["prediction"] = np.log(model.predict(new)) - centre, None
        found["survival"] = np.log(-np.log(model.predict_survival(new, TIMES))), None
    elif name == "binomial":
        bounds = model.confidence_interval(new, level)
        found["prediction"] = logit(model.predict_proba(new)[:, 1]), logit(bounds)
    else:
        found["prediction"] = _means(model, new, level)
    if name == "random_effect":
        found["new_group"] = _means(model, new.assign(group="unseen"), level)
    if name == "tensor_product":
        found["pair"] = _term(model, ("wave", "bend"), new[["wave", "bend"]], level)
    return found


def _means(model, X, level):
    link = np.asarray if model.family_ == "gaussian" else np.log
    return link(model.predict(X)), link(model.confidence_interval(X, level))


def _classes(model, X, level):
    bounds = logit(model.confidence_interval(X, level))
    return logit(model.predict_proba(X)), bounds


def _term(model, term, at, level):
    curve = model.curve(term, at=at, level=level)
    return curve["effect"].to_numpy(), curve[["lower", "upper"]].to_numpy()


def _rms(values):
    return np.sqrt(np.mean(np.square(values), axis=0))


if __name__ == "__main__":
    for name, answer in json.loads(ANSWERS.read_text())["models"].items():
        table = simulate(name)
        print(name)
        for key, figure in agreement(name, fit(name, table), table, answer).items():
            print(f"  {', '.join(key):28}", np.round(figure, 2))
