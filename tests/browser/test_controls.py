"""Every control of a finished dashboard, in real JupyterLab."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.lab import FIND_OVERLAPS, wait_for_dashboard
from tests.notebook.examples import MARKUP


@pytest.fixture
def view(notebook):
    view = wait_for_dashboard(notebook.run_cell("finished"), "done")
    expect(get_chart(view, "effect")).to_have_count(4)
    return view


def get_chart(view, name):
    return view.locator(f"[data-chart={name}]")


def click_button(view, name):
    view.get_by_role("button", name=name, exact=True).click()


def get_input_names(view):
    return view.locator("tbody th")


def read_tooltip_number(view, label):
    """Return the first number after `label` in the tooltip."""
    text = view.get_by_role("tooltip").inner_text().replace("−", "-")
    return float(re.search(rf"{label}\s+(-?[\d.]+)", text)[1])


def test_selecting_input_updates_curve_and_residuals(view):
    expect(get_chart(view, "prediction")).to_contain_text("water")
    click_button(view, "soil")
    for name in ("prediction", "residuals"):
        expect(get_chart(view, name)).to_contain_text("loam")
    view.get_by_label("Input on the horizontal axis").select_option(label="light")
    expect(view.get_by_role("button", name="light", exact=True)).to_have_attribute(
        "aria-pressed", "true"
    )
    expect(get_chart(view, "prediction")).to_contain_text("light")

    rows = get_chart(view, "prediction").locator(".gp-rows")
    adjusted = rows.get_attribute("d")
    click_button(view, "observed")
    expect(rows).not_to_have_attribute("d", adjusted)
    click_button(view, "adjusted")
    expect(rows).to_have_attribute("d", adjusted)


def test_effect_charts_have_common_scale_and_enlarge_on_click(view):
    ticks = [
        small.locator(".gp-tick-up").all_text_contents()
        for small in get_chart(view, "effect").all()
    ]
    assert ticks == 4 * ticks[:1]
    expect(view).to_contain_text("No input has a share of 1% in interactions")
    click_button(view, "Enlarge the curve of soil")
    expect(get_chart(view, "prediction")).to_contain_text("loam")


def test_slider_readout_equals_prediction(notebook, view):
    click_button(view, "soil")
    click_button(view, "sliders")
    for name, key in (("water", "End"), ("light", "Home"), ("lot", "End")):
        view.get_by_role("slider", name=name).press(key)
    expect(view).to_contain_text("held at the values below")
    notebook.page.evaluate("new Promise(requestAnimationFrame)")
    expect(view.locator("[data-panel=prediction]")).to_have_attribute("aria-busy", "false")
    notebook.page.mouse.move(0, 0)
    get_chart(view, "prediction").press("ArrowRight")
    expect(view.get_by_role("tooltip")).to_contain_text("soil = clay")
    row = "dict(water=data.water.max(), light=data.light.min(), lot=data.lot.max(), soil='clay')"
    expected = notebook.evaluate_expression(f"fitted.predict(pd.DataFrame([{row}]))[0]")
    assert read_tooltip_number(view, "mean") == pytest.approx(expected, abs=0.01)

    click_button(view, "average")
    expect(view.get_by_role("slider")).to_have_count(0)


def test_second_input_shows_heat_map_of_mean_or_sd(view):
    second = view.get_by_label("Second input")
    heat = view.locator(".gp-heat")
    second.select_option(label="and light")
    images = [heat.get_attribute("href")]
    for change in (
        lambda: click_button(view, "sd"),
        lambda: view.get_by_role("slider", name="soil").press("End"),
        lambda: second.select_option(label="and soil"),
        lambda: click_button(view, "mean"),
    ):
        change()
        expect(heat).not_to_have_attribute("href", images[-1])
        images.append(heat.get_attribute("href"))
    second.select_option(label="alone")
    expect(heat).to_have_count(0)


def test_contrast_panel_equals_contrast(notebook, view):
    panel = view.locator("[data-panel=contrast]")
    panel.get_by_label("Input to contrast").select_option(label="soil")
    panel.get_by_label("Baseline value").select_option(label="loam")
    expect(panel).to_contain_text("Choose two different values")
    panel.get_by_label("First value").select_option(label="sand")
    expected = notebook.evaluate_expression("fitted.contrast('soil', 'sand', 'loam').fit")
    assert float(panel.locator(".gp-value").inner_text()) == pytest.approx(expected, rel=0.006)


def test_inputs_sort_by_every_column(view):
    expect(get_input_names(view)).to_have_text(["water", "light", "soil", "lot"])
    click_button(view, "Input")
    expect(get_input_names(view)).to_have_text(["light", "lot", "soil", "water"])
    click_button(view, "Share")
    click_button(view, "Share")
    expect(get_input_names(view)).to_have_text(["lot", "soil", "light", "water"])
    click_button(view, "Inclusion")
    expect(get_input_names(view).last).to_have_text("lot")
    click_button(view, "Lengthscale")
    expect(view.locator("[aria-sort=ascending]")).to_have_text("Lengthscale")
    medians = view.locator(".gp-gauge-lengthscale:visible b").all()
    offsets = [median.bounding_box()["x"] for median in medians]
    assert len(offsets) > 1
    assert offsets == sorted(offsets)


def test_hovering_row_shows_tooltip_and_highlights_it_in_all_charts(notebook, view):
    first = get_chart(view, "agreement").locator(".gp-inside").get_attribute("d")
    x, y = map(float, re.match(r"M([\d.]+),([\d.]+)", first).groups())
    left, top = (
        float(get_chart(view, "agreement").locator(".gp-area").get_attribute(k)) for k in "xy"
    )
    get_chart(view, "agreement").hover(position={"x": left + x, "y": top + y})
    label = view.get_by_role("tooltip").locator("strong").inner_text().removeprefix("Row ")
    observed = notebook.evaluate_expression(f"data.growth[{label!r}]")
    assert read_tooltip_number(view, "growth") == pytest.approx(observed, abs=0.01)
    expect(view.locator(".gp-ring[r='5']")).to_have_count(3)


def test_keyboard_reaches_every_control_and_tooltip(notebook, view):
    view.locator(".gp-statistic", has_text="Draws").focus()
    notebook.page.keyboard.press("Tab")
    expect(view.get_by_role("tooltip")).to_contain_text("Effective sample size")
    notebook.page.keyboard.press("Escape")
    expect(view.get_by_role("tooltip")).to_be_hidden()

    stops = view.locator(":is(button, select, input, [tabindex]):visible").count()
    for _ in range(stops - 2):
        notebook.page.keyboard.press("Tab")
        focused = view.locator(":focus")
        assert focused.get_attribute("aria-label") or focused.inner_text()
    expect(focused).to_have_accessible_name("Input to contrast")

    view.get_by_role("button", name="light", exact=True).press("Enter")
    expect(get_chart(view, "prediction")).to_contain_text("light")
    get_chart(view, "prediction").press("ArrowDown")
    expect(view.get_by_role("tooltip")).to_contain_text("Row plant")


def test_search_finds_input_among_thousands(notebook):
    cell = notebook.run_cell(
        "images = gw.datasets.rotating_image(30, 0, size=128)\n"
        "model = gw.GPRegressor(prior='knn', random_state=0).fit(images.X, images.y)\n"
        "model.widget()"
    )
    view = wait_for_dashboard(cell, "done")
    expect(view).to_contain_text("60 of 16,384")
    expect(get_chart(view, "prediction")).to_contain_text("in order of fit")
    view.get_by_label("Input on the horizontal axis").select_option(label="principal component 2")
    expect(get_chart(view, "prediction")).to_contain_text("principal component 2")
    view.get_by_role("searchbox").fill("x10100")
    expect(get_input_names(view)).to_have_text(["x10100"])
    click_button(view, "x10100")
    expect(get_chart(view, "prediction")).to_contain_text("x10100")
    expect(get_chart(view, "prediction").locator(".gp-mean")).to_be_attached()


def test_drag_zooms_curve_and_residuals(notebook, view):
    curve = get_chart(view, "prediction")
    curve.scroll_into_view_if_needed()
    box, mouse = curve.bounding_box(), notebook.page.mouse
    mouse.move(box["x"] + 0.5 * box["width"], box["y"] + 30)
    mouse.down()
    mouse.move(box["x"] + 0.6 * box["width"], box["y"] + 30)
    mouse.up()
    for name in ("prediction", "residuals"):
        expect(get_chart(view, name).locator(".gp-tick").first).to_have_text(re.compile(r"^2[2-6]"))
    expect(view.locator("[data-panel=prediction]")).to_have_attribute("aria-busy", "false")
    assert curve.locator(".gp-mean").get_attribute("d").count("L") > 50
    click_button(view, "Zoom out")
    expect(curve.locator(".gp-tick").first).to_have_text("0")
    curve.press("PageUp")
    expect(view.get_by_role("tooltip")).to_be_visible()
    curve.press("+")
    expect(view.get_by_role("tooltip")).to_be_hidden()


def test_clicking_outlier_shows_its_row(notebook):
    cell = notebook.run_cell(
        "odd = data.rename(index=lambda name: 4 * 'the long bed ' + name + 4 * ' by the wall')\n"
        "odd.columns = [f'amount of the substance called {c} in the bed' for c in odd.columns]\n"
        "odd.iloc[17, -1] += 30\n"
        "model = gw.GPRegressor(draws=30, random_state=0).fit(odd.iloc[:, :-1], odd.iloc[:, -1])\n"
        "model.widget()"
    )
    view = wait_for_dashboard(cell, "done")
    for name in ("lot", "light", "wat", "soi"):
        expect(get_input_names(view).filter(has_text=name)).to_have_count(1)
    view.get_by_role("button", name=re.compile(r"plant 17 .* sd$")).click()
    row = view.get_by_label("The chosen row")
    expect(row).to_contain_text(notebook.evaluate_expression("data.soil.iloc[17]"))
    expect(view.locator(".gp-ring[r='5']")).to_have_count(3)
    expect(view.locator("[data-panel=prediction]")).to_contain_text("off the chart")
    expect(get_chart(view, "residuals").locator(".gp-clipped")).to_be_visible()
    expect(row.locator(".gp-gauge-estimate").first).to_be_visible()
    click_button(view, "Close")
    expect(row).to_be_hidden()


def test_sphere_defaults_to_map_and_marks_suggested_runs(notebook):
    cell = notebook.run_cell(
        "from tests.notebook.examples import make_pacific_sites\n"
        "sites = make_pacific_sites(40)\n"
        "model = gw.gp('y ~ depth + sphere(lon, lat)', sites, prior='knn', draws=20)\n"
        "model.widget()"
    )
    view = wait_for_dashboard(cell, "done")
    prediction, markers = get_chart(view, "prediction"), view.locator(".gp-suggested")
    expect(prediction.locator(".gp-heat")).to_be_visible()
    expect(prediction.locator(".gp-tick")).to_contain_text(["17", "180", "−17"])
    notebook.run_cell("model.suggest(3, candidates=make_pacific_sites(50)[40:])")
    three = re.compile("^(M[^M]+){3}$")
    expect(markers).to_have_attribute("d", three)
    expect(view.locator("[data-panel=runs] tbody tr")).to_have_count(3)
    view.get_by_label("Second input").select_option(label="alone")
    expect(prediction.locator(".gp-plumb")).to_have_attribute("d", three)
    left, top = (float(prediction.locator(".gp-area").get_attribute(key)) for key in "xy")
    x, y = map(float, re.findall(r"[\d.]+", prediction.locator(".gp-plumb").get_attribute("d"))[:2])
    prediction.hover(position={"x": left + x, "y": top + y})
    expect(view.get_by_role("tooltip")).to_contain_text("Suggested run 1")
    notebook.run_cell("model.extend(1)")
    expect(markers).to_have_count(0)


def test_components_and_empty_ranges_are_drawn(notebook):
    cell = notebook.run_cell(
        "x = np.r_[np.linspace(0, 4, 40), np.linspace(7, 10, 30)]\n"
        "y = x + np.sin(2 * np.pi * x) + np.random.default_rng(0).normal(0, 0.1, 70)\n"
        "formula = 'y ~ linear(x) + periodic(x, 1)'\n"
        "model = gw.GPRegressor(formula=formula, draws=20).fit(pd.DataFrame(dict(x=x, y=y)))\n"
        "model.widget()"
    )
    view = wait_for_dashboard(cell, "done")
    for label in ("linear(x)", "periodic(x, 1)"):
        expect(get_chart(view, "component").filter(has_text=label)).to_have_count(1)
    expect(view.locator(".gp-gap")).to_have_count(2)


def test_markup_in_names_is_rendered_as_text(notebook):
    cell = notebook.run_cell(
        "from tests.notebook.examples import with_markup\n"
        "odd = with_markup(data)\n"
        "model = gw.GPRegressor(draws=50, random_state=0).fit(odd.iloc[:, :-1], odd.iloc[:, -1])\n"
        "model.widget()"
    )
    view = wait_for_dashboard(cell, "done")
    expect(get_input_names(view)).to_have_text([MARKUP, "$a$ <!-- $b$", "soil", "lot"])
    click_button(view, "soil")
    click_button(view, "sliders")
    expect(get_chart(view, "prediction")).to_contain_text("</script><b>clay")
    notebook.page.mouse.move(0, 0)
    get_chart(view, "residuals").press("ArrowRight")
    expect(view.get_by_role("tooltip")).to_contain_text("<u>plant")
    expect(view.locator("img, u, script, mjx-container")).to_have_count(0)
    assert notebook.page.evaluate("window.attacked") is None


def test_labels_do_not_overlap_or_overflow(notebook, view):
    click_button(view, "sliders")
    expect(view).to_contain_text("held at typical values")
    for width in (500, 820, 1600):
        view.evaluate("(root, width) => { root.style.width = `${width}px` }", width)
        # Three frames: observe the resize, redraw, and redraw after the legend wraps.
        for _ in range(3):
            notebook.page.evaluate("new Promise(requestAnimationFrame)")
        assert view.bounding_box()["width"] == width
        assert view.evaluate(FIND_OVERLAPS) == []


def test_charts_survive_hiding_for_less_than_one_frame(view):
    """JupyterLab hides the page in this way during a theme change."""
    view.evaluate(
        """root => new Promise(resolve => {
            root.querySelectorAll("tbody button")[1].click();
            root.style.display = "none";
            requestAnimationFrame(() => resolve(root.style.display = ""));
        })"""
    )
    expect(get_chart(view, "prediction")).to_contain_text("light")
    expect(get_chart(view, "prediction").locator(".gp-area")).not_to_have_attribute("width", "1")


def test_colours_follow_the_theme(notebook, view):
    def measure_lightness():
        colours = view.evaluate(
            "e => [getComputedStyle(e).backgroundColor, getComputedStyle(e).color]"
        )
        return [int(re.search(r"\d+", colour)[0]) for colour in colours]

    paper, ink = measure_lightness()
    assert paper - ink > 200
    notebook.set_theme("Dark")
    paper, ink = measure_lightness()
    notebook.set_theme("Light")
    assert ink - paper > 200
