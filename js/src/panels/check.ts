import { extent, max } from "d3-array";
import { Chart, type Plot } from "../chart/chart";
import { Inspector } from "../chart/inspector";
import { drawCensored, drawDots, drawPath, drawPolyline, getRectanglePath } from "../chart/marks";
import { describeProportion, drawProportions } from "../chart/proportions";
import {
  createLinearScale,
  createPaddedAxisScale,
  jitterPositions,
  padRange,
} from "../chart/scales";
import {
  attachHelp,
  createButton,
  createChangeDetector,
  createElement,
  createLegendItem,
  createPanelFrame,
  setText,
} from "../dom";
import { formatNumber, formatPercent } from "../format";
import type { Check, Proportions, Range } from "../snapshot";
import type { Panel, View } from "../view";
import { drawStatistics } from "./header";

const NORMAL_95 = 1.96;

const isClipped = (check: Check, residual: number) =>
  Math.abs(residual) > 1.0001 * check.residualLimit;

function createCoverageGauge({ level, observed, help }: NonNullable<Check["coverage"]>[number]) {
  const gauge = createElement(
    "span",
    "gp-gauge gp-gauge-coverage",
    createElement("b"),
    createElement("i"),
  );
  gauge.style.cssText = `--low:${100 * level}%;--high:${100 * level}%;--mid:${100 * observed}%`;
  const text = createElement(
    "span",
    "",
    `${formatPercent(level)} holds `,
    createElement("b", "", formatPercent(observed)),
  );
  return attachHelp(createElement("span", "gp-coverage", text, gauge), help);
}

/** Create the leave-one-out panel: scores, agreement or calibration, and residuals. */
export function createCheckPanel(view: View): Panel {
  const frame = createPanelFrame("check", "Leave-one-out check");
  const statistics = createElement("span", "gp-statistics gp-end");
  frame.head.append(statistics);
  const [agreement, residuals] = [new Chart("agreement"), new Chart("residuals")];
  const inspectors = [new Inspector(view, agreement), new Inspector(view, residuals)];
  const coverage = createElement("span", "gp-coverages");
  const outside = createLegendItem(
    "outside",
    "beyond ±1.96 sd",
    "About one row in twenty should be. Many in one place mean that the model misses something there.",
  );
  const clipped = createLegendItem(
    "clipped",
    "off the chart",
    "Rows with a residual so large that they are drawn at the edge. Point at one for its value.",
  );
  const [caption, outliers] = [
    createElement("span", "gp-caption"),
    createElement("div", "gp-outliers"),
  ];
  frame.body.append(
    caption,
    createElement("div", "gp-pair", agreement.node, residuals.node),
    createElement("div", "gp-footer", coverage, createElement("span", "gp-end", outside, clipped)),
    outliers,
  );
  const [changed, checkChanged] = [createChangeDetector(), createChangeDetector()];

  function drawScatter(
    plot: Plot,
    inspector: Inspector,
    xs: number[],
    values: number[],
    check: Check,
  ) {
    const { residual } = check;
    const [low, high] = padRange(plot.y.domain() as Range, -0.02);
    const ys = values.map((value) => Math.min(Math.max(value, low), high));
    const isOutside = (row: number) => Math.abs(residual[row]) > NORMAL_95;
    drawDots(plot, "gp-inside", xs, ys, (row) => !isOutside(row));
    drawDots(plot, "gp-outside", xs, ys, isOutside);
    const markers = xs.map((x, row) => {
      if (ys[row] === values[row] || !Number.isFinite(x + ys[row])) return "";
      const direction = Math.sign(residual[row]);
      return `M${plot.x(x)},${plot.y(ys[row]) - 4 * direction}l5,${9 * direction}h-10Z`;
    });
    drawPath(plot, "gp-clipped", markers.join(""));
    inspector.setTargets({ xs, ys, describe: (row) => view.describeRow(row) });
  }

  function drawAgreement(check: Check, observed: number[], label: string) {
    const inside = observed.filter((_, row) => !isClipped(check, check.residual[row]));
    const domain = padRange(extent([...check.fit, ...inside]) as Range);
    const description = `Observed ${label} against its leave-one-out prediction`;
    const horizontal = createLinearScale(padRange(extent(check.fit) as Range), check.fitLabel);
    const plot = agreement.drawAxes(description, horizontal, createLinearScale(domain, label));
    drawPolyline(plot, "gp-reference", domain, domain);
    drawCensored(plot, check.fit, observed, view.snapshot.rows?.censoring);
    drawScatter(plot, inspectors[0], check.fit, observed, check);
  }

  function drawCalibration(proportions: Proportions) {
    const { xLabel, yLabel, positions: xs, observed: ys } = proportions;
    const domain = padRange([0, max([...xs, ...proportions.upper]) ?? 1]);
    const plot = agreement.drawAxes(
      `${yLabel} by ${xLabel}`,
      createLinearScale(domain, xLabel),
      createLinearScale(domain, yLabel),
    );
    drawPolyline(plot, "gp-reference", domain, domain);
    drawProportions(plot, proportions);
    inspectors[0].setTargets(undefined, {
      xs,
      ys,
      describe: (i) => describeProportion(proportions, i),
    });
  }

  function drawOutliers({ outliers: positions }: Check, labels: string[]) {
    const name = ({ row, sds }: Check["outliers"][number]) =>
      createButton(`Row ${labels[row]}: ${formatNumber(sds)} sd`, () =>
        view.updateSelection({ row }),
      );
    const help = "Rows far from what the others predict. Click one to see its values.";
    outliers.hidden = positions.length === 0;
    outliers.replaceChildren(createLegendItem("outside", "Outlying", help), ...positions.map(name));
  }

  function drawResiduals(check: Check) {
    const axis = view.getZoomedAxis();
    if (!axis) return;
    const limit = 1.12 * check.residualLimit;
    const vertical = createLinearScale([-limit, limit], check.residualLabel);
    const plot = residuals.drawAxes(
      `Residuals along ${axis.name}`,
      createPaddedAxisScale(axis),
      vertical,
    );
    drawPath(
      plot,
      "gp-expected",
      getRectanglePath(0, plot.y(NORMAL_95), plot.width, plot.y(-NORMAL_95)),
    );
    drawPath(plot, "gp-reference", `M0,${plot.y(0)}H${plot.width}`);
    drawScatter(plot, inspectors[1], jitterPositions(axis), check.residual, check);
  }

  function draw() {
    const { check, rows, response, pending } = view.snapshot;
    frame.show(!!check, pending?.check);
    drawStatistics(statistics, check?.statistics ?? []);
    if (!check) return;
    coverage.hidden = !check.coverage;
    setText(caption, [check.remark, check.caption].filter(Boolean).join(" "));
    caption.hidden = !caption.textContent;
    clipped.hidden = !check.residual.some((value) => isClipped(check, value));
    residuals.node.hidden = outside.hidden = !rows;
    if (checkChanged(check.coverage, check.outliers, check.statistics)) {
      coverage.replaceChildren(...(check.coverage ?? []).map(createCoverageGauge));
      drawOutliers(check, rows?.labels ?? []);
    }
    const { revision } = view.snapshot;
    if (!changed(revision, view.getAxis()?.id, view.getZoomedAxis()?.domain, agreement.size))
      return;
    const observed = check.observed ?? rows?.y;
    if (check.calibration) drawCalibration(check.calibration);
    else if (observed) drawAgreement(check, observed, check.observedLabel ?? response?.label ?? "");
    if (rows) drawResiduals(check);
  }
  return { node: frame.node, draw };
}
