// The pieces that every page is laid out with.

import { h, newId } from "../dom.js";
import { counted, moment } from "../format.js";
import * as links from "../links.js";

export function heading(title, { crumbs = [], badge, about, actions } = {}) {
  const trail = crumbs.map(([text, href]) => h("a", { href }, text));
  return h(
    "header.row.spread",
    h(
      "div",
      trail.length > 0 && h("nav.crumbs", { "aria-label": "Breadcrumb" }, trail),
      h("div.row", h("h1", { tabindex: -1 }, title), badge),
      about && h("p.muted", about),
    ),
    actions && h("div.row", actions),
  );
}

export function versionHeading(report, open, actions) {
  const { model, version } = report;
  const tab = (text, href) => h("a", { href, "aria-current": text === open && "page" }, text);
  return [
    heading(`${model} version ${version}`, {
      crumbs: [
        ["Models", links.home],
        [model, links.model(model)],
      ],
      badge: report.live ? liveBadge() : h("span.badge", "Not live"),
      about: [
        counted(report.n_rows, "row"),
        counted(report.classes.length, "class", "classes"),
        counted(report.n_features, "feature"),
        `trained ${moment(report.created)}`,
      ].join(" · "),
      actions,
    }),
    h(
      "nav.tabs",
      { "aria-label": "Version" },
      tab("Report", links.report(model, version)),
      tab("Effects", links.effects(model, version)),
      tab("Predict", links.predict(model, version)),
      tab("Drift", links.drift(model, version)),
    ),
  ];
}

export const liveBadge = () => h("span.badge.good", "Live");

export function card(title, { about, action } = {}, ...content) {
  const id = newId();
  return h(
    "section.card",
    { "aria-labelledby": id },
    h("div.card-head", h("div", h("h2", { id }, title), about && h("p.hint", about)), action),
    content,
  );
}

export function field(label, control, hint) {
  control.id = newId();
  const note = hint && h("span.hint", { id: newId() }, hint);
  if (note) control.setAttribute("aria-describedby", note.id);
  return h("div.field", h("label", { for: control.id }, label), control, note);
}

/** `choices` are pairs of a value and its text. */
export function select(choices, attributes = {}, chosen = undefined) {
  const option = ([value, text]) => h("option", { value, selected: value === chosen }, text);
  return h("select", attributes, choices.map(option));
}

/** Of two classes it starts at the second, which is usually the "yes". */
export function classChooser(classes, onchange) {
  const choices = classes.map((label) => [String(label), String(label)]);
  return select(
    choices,
    { "aria-label": "Class", onchange },
    classes.length === 2 && choices[1][0],
  );
}

/** A name of any length. It wraps, by choice after an underscore, and is never cut short. */
export function named(text) {
  const parts = String(text).split(/(?<=[_=/])/);
  return h(
    "span.name",
    parts.map((part, at) => [at > 0 && h("wbr"), part]),
  );
}

/** `columns` maps each title to its cells' class. The first cell of a row is its header. */
export function table(name, columns, rows, rowClass = () => null) {
  const kinds = Object.values(columns);
  const titles = Object.entries(columns).map(([title, kind]) =>
    h("th", { scope: "col", class: kind === "number" ? kind : null }, title),
  );
  const cell = (content, at) =>
    h(at ? "td" : "th", { scope: at ? null : "row", class: kinds[at] || null }, content);
  const body = rows.map((cells, at) => h("tr", { class: rowClass(at) }, cells.map(cell)));
  return scrolling(
    h("table", { "aria-label": name }, h("thead", h("tr", titles)), h("tbody", body)),
  );
}

export const scrolling = (content) => h("div.scroll", { tabindex: 0 }, content);
