import { extent, max } from "d3-array";
import { format } from "d3-format";
import { type ScaleLogarithmic, scaleLog } from "d3-scale";
import { Chart } from "../chart/chart";
import { drawPath, getRectanglePath } from "../chart/marks";
import { createLinearScale, createUnlabelledScale } from "../chart/scales";
import {
  createButton,
  createChangeDetector,
  createElement,
  createPanelFrame,
  setText,
} from "../dom";
import { formatFinePercent, formatInterval, formatNumber, formatPercent } from "../format";
import { truncateDistinct } from "../names";
import type { Input, Inputs, Interval, Range } from "../snapshot";
import type { Panel, View } from "../view";

type Key = "name" | "lengthscale" | "inclusion" | "share";

/** A cell's text, its tooltip, and its mark as fractions of the cell's width. */
interface CellContent {
  text: string;
  help: string;
  mark: Interval;
  /** The fraction of the bar at which its colour changes. */
  split?: number;
  /** Heights in percent, drawn over the mark's interval. */
  histogram?: number[];
}

interface Column {
  key: Key;
  title: string;
  /** Rows with a lower rank come first on the first click. */
  rank(input: Input): number | string | undefined;
  read?(input: Input, gauges: Gauges): CellContent | undefined;
}

/** Scales from values to gauge positions in [0, 1]. */
interface Gauges {
  relative: ScaleLogarithmic<number, number>;
  share(value: number): number;
  shareText(value: number): string;
}

function createGauges({ listed, profile }: Inputs): Gauges {
  // Round the domain to whole decades, so that it rarely changes during a fit.
  const likely = listed.filter(({ inclusion = 1 }) => inclusion >= 0.5);
  const ends = extent([0.3, 3, ...likely.flatMap(({ relative = [] }) => relative)]) as Range;
  const largest = profile && max(listed, ({ share }) => share?.[2]);
  return {
    relative: scaleLog().domain(ends).nice().clamp(true),
    share: (share) => Math.min(share / (largest || 1), 1),
    shareText: profile
      ? formatFinePercent
      : (share) => format(share < 0.0995 ? ".1%" : ".0%")(share),
  };
}

/** The model's settings are listed only up to this input count. */
const MAX_INPUTS_WITH_CHOICES = 5;

/** An upper bound in pixels, so that CSS never truncates an abbreviated name. */
const NAME_CHARACTER_WIDTH = 7;

type Rank = ReturnType<Column["rank"]>;

/** Compare names in natural order (x2 before x10); undefined sorts last for either `sign`. */
function compare(a: Rank, b: Rank, sign: number): number {
  if (a === undefined || b === undefined) return Number(a === undefined) - Number(b === undefined);
  return sign * (typeof a === "string" ? a.localeCompare(`${b}`, "en", { numeric: true }) : a - +b);
}

const COLUMNS: Column[] = [
  { key: "name", title: "Input", rank: (input) => input.name },
  {
    key: "lengthscale",
    title: "Lengthscale",
    rank: (input) => input.relative?.[1],
    read: ({ lengthscale, relative, unit, histogram }, gauges) =>
      lengthscale &&
      relative && {
        text: `${formatNumber(lengthscale[1])} ${unit ?? ""}`.trim(),
        help: `95% interval ${formatInterval(lengthscale)}; about ${formatNumber(relative[1], 2)} times the input's range.`,
        mark: relative.map((value) => gauges.relative(value)) as Interval,
        histogram,
      },
  },
  {
    key: "inclusion",
    title: "Inclusion",
    rank: ({ inclusion }) => inclusion && -inclusion,
    read: ({ inclusion }) =>
      inclusion === undefined
        ? undefined
        : {
            text: formatPercent(inclusion),
            help: `In the model in ${formatPercent(inclusion)} of the draws.`,
            mark: [inclusion, inclusion, inclusion],
          },
  },
  {
    key: "share",
    title: "Share",
    rank: ({ share }) => share && -share[1],
    read: ({ share, alone = 0 }, gauges) =>
      share && {
        text: gauges.shareText(share[1]),
        help: `95% interval ${gauges.shareText(share[0])} to ${gauges.shareText(share[2])}. Alone ${gauges.shareText(alone)}; in interactions ${gauges.shareText(Math.max(share[1] - alone, 0))}.`,
        split: Math.min(gauges.share(alone) / (gauges.share(share[1]) || 1), 1),
        mark: share.map(gauges.share) as Interval,
      },
  },
];

/** A CSS polygon in the shape of a histogram. */
function getOutline(heights: number[] = []): string {
  const corners = heights.flatMap((height, bin) =>
    [bin, bin + 1].map((edge) => `${formatPercent(edge / heights.length)} ${100 - height}%`),
  );
  return `polygon(${["0 100%", ...corners, "100% 100%"]})`;
}

/** The footer cells that label the common scale of the lengthscales. */
function createScaleCells({ relative }: Gauges): HTMLElement[] {
  const ends = relative.domain().map((end) => createElement("span", "", formatNumber(end)));
  const scale = createElement("span", "gp-scale", ...ends);
  const unit = createElement("span", "gp-value", "× range");
  return [
    createElement("td"),
    createElement("td", "", createElement("span", "gp-reading", unit, scale)),
  ];
}

function createInputRow(view: View, { id, name }: Input, columns: Column[]) {
  const selectButton = createButton(name, () => {}, "gp-name");
  selectButton.title = selectButton.ariaLabel = name;
  const cells = columns.slice(1).map(({ key }) => {
    const text = createElement("span", "gp-value");
    const gauge = createElement(
      "span",
      `gp-gauge gp-gauge-${key}`,
      createElement("b"),
      createElement("i"),
    );
    return {
      text,
      gauge,
      node: createElement("td", "", createElement("span", "gp-reading", text, gauge)),
    };
  });
  const node = createElement(
    "tr",
    "",
    createElement("th", "", selectButton),
    ...cells.map((cell) => cell.node),
  );
  node.addEventListener("click", () => view.canShow(id) && view.updateSelection({ axis: id }));

  function draw(input: Input, gauges: Gauges, shownName: string) {
    setText(selectButton, shownName);
    selectButton.disabled = !view.canShow(id);
    selectButton.ariaPressed = `${id === view.axisId}`;
    node.classList.toggle("gp-chosen", id === view.axisId);
    node.classList.toggle("gp-unlikely", (input.inclusion ?? 1) < 0.5);
    for (const [i, { text, gauge, node: cell }] of cells.entries()) {
      const content = columns[i + 1].read?.(input, gauges);
      setText(text, content?.text ?? "–");
      cell.dataset.help = content?.help ?? "";
      gauge.hidden = !content;
      const [low, mid, high] = (content?.mark ?? []).map(formatPercent);
      const style = `--low:${low};--mid:${mid};--high:${high};--split:${formatPercent(content?.split ?? 1)};--outline:${getOutline(content?.histogram)}`;
      if (gauge.getAttribute("style") !== style) gauge.setAttribute("style", style);
    }
  }
  return { node, draw };
}

function drawProfile(chart: Chart, { profile, total }: Inputs): void {
  if (!profile) return;
  const { label, values } = profile;
  const plot = chart.drawAxes(
    label,
    createLinearScale([0, total], label),
    createUnlabelledScale([0, max(values) || 1]),
  );
  const width = plot.width / values.length;
  const bar = (value: number, i: number) =>
    getRectanglePath(i * width, plot.y(value), (i + 1) * width, plot.height);
  drawPath(plot, "gp-bars", values.map(bar).join(""));
}

/** Create the sortable table of inputs, whose rows select the curve. */
export function createInputsPanel(view: View): Panel {
  const frame = createPanelFrame("inputs", "Inputs");
  const search = Object.assign(createElement("input", "gp-search"), {
    type: "search",
    maxLength: 200,
  });
  search.placeholder = search.ariaLabel = "Find an input";
  search.addEventListener("input", view.redraw);
  const count = createElement("span", "gp-muted");
  frame.head.append(count, createElement("span", "gp-end", search));
  const [titles, body, scale] = [createElement("tr"), createElement("tbody"), createElement("tr")];
  const table = createElement(
    "table",
    "",
    createElement("thead", "", titles),
    body,
    createElement("tfoot", "", scale),
  );
  const scaleChanged = createChangeDetector();
  const overview = new Chart("profile");
  frame.body.append(overview.node, createElement("div", "gp-scroll", table));
  const columnsChanged = createChangeDetector();
  const choices = frame.body.appendChild(createElement("div", "gp-choices"));
  const choicesChanged = createChangeDetector();
  const profileChanged = createChangeDetector();
  const orderChanged = createChangeDetector();
  const rows = new Map<string, ReturnType<typeof createInputRow>>();
  let sorting: { column: Column; sign: number } | undefined;

  function sortBy(column: Column) {
    sorting = { column, sign: sorting?.column === column ? -sorting.sign : 1 };
    view.redraw();
  }

  function drawTitles(columns: Column[], { help }: Inputs) {
    if (
      columnsChanged(
        view.snapshot.run,
        columns.map(({ key }) => key),
      )
    ) {
      rows.clear();
      const title = (column: Column) => {
        const sort = createButton(column.title, () => sortBy(column), "");
        sort.dataset.help =
          column.key === "name" ? "Click an input to see its curve." : help[column.key];
        return createElement("th", `gp-column-${column.key}`, sort);
      };
      titles.replaceChildren(...columns.map(title));
    }
    for (const [i, column] of columns.entries()) {
      const lowFirst = column.key === "name" || column.key === "lengthscale";
      const direction = lowFirst === (sorting?.sign === 1) ? "ascending" : "descending";
      titles.children[i].ariaSort = sorting?.column === column ? direction : null;
    }
  }

  /** Filter by the search text, through Python if the snapshot lists only some inputs. */
  function filterInputs(inputs: Inputs): Input[] {
    const text = search.value.trim().toLowerCase();
    let { listed } = inputs;
    if (text && listed.length < inputs.total && view.can("answer")) {
      const { answer } = view.kernel.fetchAnswer("search", { text }, view.snapshot.revision);
      listed = answer?.inputs?.listed ?? listed;
    }
    return listed.filter(({ name }) => name.toLowerCase().includes(text));
  }

  function draw() {
    const { inputs, pending } = view.snapshot;
    frame.show(!!inputs, pending?.inputs);
    search.hidden = !inputs || inputs.total <= 12;
    if (search.hidden) search.value = "";
    count.hidden = search.hidden;
    if (!inputs) return;
    overview.node.hidden = !inputs.profile;
    if (profileChanged(inputs.profile, overview.size)) drawProfile(overview, inputs);
    choices.hidden = !inputs.choices || inputs.total > MAX_INPUTS_WITH_CHOICES;
    if (choicesChanged(inputs.choices)) {
      const facts = inputs.choices?.map(([key, value]) =>
        createElement("div", "", createElement("span", "gp-muted", key), value),
      );
      choices.replaceChildren(...(facts ?? []));
    }
    const columns = COLUMNS.filter(({ key }) => key === "name" || inputs.help[key]);
    drawTitles(columns, inputs);
    const listed = filterInputs(inputs);
    if (sorting) {
      const { column, sign } = sorting;
      listed.sort((a, b) => compare(column.rank(a), column.rank(b), sign));
    }
    const of = listed.length < inputs.total ? `${listed.length} of ` : "";
    setText(count, of + inputs.total.toLocaleString("en"));
    const gauges = createGauges(inputs);
    body.style.setProperty("--notch", formatPercent(gauges.relative(1)));
    scale.hidden = !listed.some(({ relative }) => relative);
    if (scaleChanged(gauges.relative.domain())) scale.replaceChildren(...createScaleCells(gauges));
    const rebuilt = rows.size === 0;
    const available = Math.floor((titles.children[0].clientWidth - 16) / NAME_CHARACTER_WIDTH);
    const names = truncateDistinct(
      listed.map(({ name }) => name),
      available,
    );
    const nodes = listed.map((input, i) => {
      const row = rows.get(input.id) ?? createInputRow(view, input, columns);
      rows.set(input.id, row);
      row.draw(input, gauges, names[i]);
      return row.node;
    });
    if (orderChanged(listed.map(({ id }) => id)) || rebuilt) body.replaceChildren(...nodes);
  }
  return { node: frame.node, draw };
}
