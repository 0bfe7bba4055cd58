"""The dashboards of labels, counts and a density, each following its fit."""

import re

from playwright.sync_api import expect

from tests.browser.lab import wait_for_dashboard

FIT = """
rng = np.random.default_rng(0)
shop = pd.DataFrame({{"hour": rng.uniform(0, 6, 90), "wind": rng.normal(size=90)}})
shop["visits"] = rng.poisson(np.exp(2 * np.sin(shop.hour)))
shop["busy"] = np.where(shop.visits > 1, "yes", "no")
model = gw.{estimator}(formula="{formula}", kernel="matern52", draws=50, random_state=0)
display(model.widget())
model.fit(shop);"""


def fit_and_get_panels(notebook, estimator, formula):
    view = wait_for_dashboard(
        notebook.run_cell(FIT.format(estimator=estimator, formula=formula)), "done"
    )
    expect(view.locator("[data-chart=agreement] .gp-dots").first).to_be_visible()
    expect(view.locator("[data-chart=prediction] .gp-confidence")).to_be_visible()
    expect(view.locator("[data-panel=posterior]")).not_to_contain_text("noise")
    return view, view.locator("[data-panel=prediction]"), view.locator("[data-panel=check]")


def test_classifier_shows_probability_and_calibration(notebook):
    view, curve, check = fit_and_get_panels(notebook, "GPClassifier", "busy ~ hour + wind")
    expect(curve).to_contain_text("P(busy = yes)")
    expect(curve).to_contain_text("95% for the probability")
    expect(check).to_contain_text("Log loss")
    check.locator("[data-chart=residuals]").press("ArrowRight")
    expect(view.get_by_role("tooltip")).to_contain_text(re.compile("busy(yes|no)"))
    curve.get_by_role("button", name="sliders").click()
    expect(curve).to_contain_text("Other inputs held")
    expect(curve.locator("[data-chart=prediction] .gp-prediction")).to_have_count(0)


def test_count_model_shows_mean_and_prediction_band(notebook):
    _, curve, check = fit_and_get_panels(notebook, "GPPoissonRegressor", "visits ~ hour + wind")
    expect(curve).to_contain_text("95% for the expected count")
    expect(check).to_contain_text("Dispersion")
    curve.get_by_role("button", name="sliders").click()
    expect(curve.locator("[data-chart=prediction] .gp-prediction")).to_be_visible()


def test_density_shows_marginals_histogram_and_heat_map(notebook):
    view, curve, check = fit_and_get_panels(notebook, "GPDensity", "~ hour + wind")
    expect(curve.locator(".gp-histogram")).to_be_visible()
    expect(curve).to_contain_text("the marginal density")
    expect(check).to_contain_text("Log density")
    view.get_by_role("button", name="hour", exact=True).click()
    curve.get_by_label("Second input, for a heat map").select_option(label="and wind")
    expect(curve.get_by_role("button", name="sd", exact=True)).to_be_visible()
    expect(curve.locator(".gp-histogram")).to_have_count(0)


def test_survival_curves_follow_selected_input(notebook):
    cell = notebook.run_cell(
        "trial = data[:60].assign(time=np.exp(data.growth / 4), event=data.lot > 30)\n"
        "model = gw.gp('Surv(time, event) ~ water + soil', trial, draws=10, random_state=0)\n"
        "model.widget()"
    )
    view = wait_for_dashboard(cell, "done")
    expect(view.locator("[data-chart=prediction] .gp-censored")).to_be_visible()
    view.get_by_role("button", name="soil", exact=True).click()
    labels = view.locator("[data-chart=distribution] .gp-label")
    expect(labels).to_have_text(["soil = clay", "soil = loam", "soil = sand"])


def test_response_selector_switches_fit(notebook):
    cell = notebook.run_cell(
        "model = gw.gp('cbind(growth, lot) ~ water + light', data[:40], draws=10, random_state=0)\n"
        "model.widget()"
    )
    view = wait_for_dashboard(cell, "done")
    expect(view.locator("[data-chart=prediction]")).to_contain_text("lot")
    view.get_by_label("Response or label").select_option(label="growth (not converged)")
    expect(view.locator("[data-chart=prediction]")).to_contain_text("growth")


def test_label_selector_switches_one_vs_rest_fit(notebook):
    cell = notebook.run_cell(
        "size = pd.qcut(data.growth, 3, labels=['small', 'middling', 'large'])\n"
        "model = gw.GPClassifier(kernel='matern52', draws=10, random_state=0)\n"
        "display(model.widget())\n"
        "model.fit(data[['water', 'light']][:60], size[:60]);"
    )
    view = wait_for_dashboard(cell, "done")
    expect(view).to_contain_text("P(growth = large)")
    view.get_by_label("Label to show").select_option(label="small (not converged)")
    expect(view).to_contain_text("P(growth = small)")
    expect(view).to_contain_text("'small' against the other 2 labels")
    view.get_by_role("button", name="More draws").click()
    expect(view.locator(".gp-statistic", has_text="Draws")).not_to_have_text("Draws 40")
