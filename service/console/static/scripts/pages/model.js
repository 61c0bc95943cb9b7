// One model: its versions side by side, which one is live, and how it came to be.

import { get, modelPath, post, versionPath } from "../api.js";
import { fill, h } from "../dom.js";
import { counted, decimals, moment, percent, significant, whole } from "../format.js";
import * as links from "../links.js";
import { card, heading, liveBadge, table } from "../parts/frame.js";
import { confirmed, errorNotice, goodNotice, warningNotice } from "../parts/notices.js";

const PAGE = 10;
const COLUMNS = {
  Version: "whole",
  Status: "whole",
  Accuracy: "number",
  "Log-loss": "number",
  Rows: "number",
  Features: "number",
  λ: "number",
  Warnings: "number",
  Trained: "number",
};

export async function modelPage({ model }) {
  const page = h("div.stack");
  let shown = PAGE;

  async function draw(notice) {
    const { live_version: live, versions, history } = await get(modelPath(model));
    const numbers = versions
      .filter((n, at) => at >= versions.length - shown || n === live)
      .reverse();
    const reports = await Promise.all(
      numbers.map((version) =>
        get(versionPath(model, version)).catch((error) => ({ version, error })),
      ),
    );
    const wentLive = new Set(history.filter((change) => change.live).map(({ version }) => version));
    const canRollBack = versions.some((number) => number !== live && wentLive.has(number));
    fill(
      page,
      heading(model, {
        crumbs: [["Models", links.home]],
        about: live ? `Version ${live} answers requests.` : "No version is live. Promote one.",
        actions: [
          canRollBack && h("button", { onclick: () => rollBack(live) }, "Roll back"),
          h("a.button.primary", { href: links.train(model) }, "Train a new version"),
        ],
      }),
      notice,
      warningNotice(reports.flatMap(({ error }) => error?.message ?? [])),
      card(
        "Versions",
        { about: "Each is measured on rows held out from its own training data." },
        h(
          "div.long",
          table(
            "Versions",
            COLUMNS,
            reports.map((report) => row(report, live)),
          ),
        ),
        versions.length > numbers.length &&
          h(
            "div",
            h("button", { onclick: showMore }, `Show more of the ${whole(versions.length)}`),
          ),
      ),
      card("History", {}, h("ol.history", { tabindex: 0 }, history.toReversed().map(historyItem))),
    );
  }

  function row({ version, error, metrics, ...report }, live) {
    const name = h("a", { href: links.report(model, version) }, `Version ${version}`);
    const button = h(
      "button",
      { "aria-label": `Promote version ${version}`, onclick: () => promote(version) },
      "Promote",
    );
    const status = version === live ? liveBadge() : !error && button;
    if (error) return [name, status, ...Array(7).fill("–")];
    const { length } = report.warnings;
    return [
      name,
      status,
      percent(metrics?.accuracy),
      decimals(metrics?.log_loss),
      whole(report.n_rows),
      whole(report.n_features),
      significant(report.fit.l2),
      length ? h("span.badge.warning", counted(length, "warning")) : h("span.muted", "None"),
      h("span.muted", moment(report.created)),
    ];
  }

  async function redraw(notice) {
    await draw(notice).catch((error) => page.firstChild.after(errorNotice(error)));
    page.querySelector("h1").focus({ preventScroll: !notice });
  }

  function showMore() {
    shown += PAGE;
    redraw();
  }

  async function change(action, request) {
    const done = ({ live_version }) => goodNotice(`Version ${live_version} is now live.`);
    await redraw(await post(`${modelPath(model)}/${action}`, request).then(done, errorNotice));
  }

  async function promote(version) {
    const consequence = "It will answer every request that names no version. You can roll back.";
    if (await confirmed(`Make version ${version} live?`, consequence, "Promote")) {
      await change("promote", { json: { version } });
    }
  }

  async function rollBack(live) {
    const consequence = "The version that was live before it will answer requests again.";
    if (await confirmed(`Roll back from version ${live}?`, consequence, "Roll back")) {
      await change("rollback");
    }
  }

  await draw();
  return page;
}

function historyItem({ action, version, at, live, reason }) {
  const text = {
    publish: `Version ${version} was trained${live ? " and went live" : ""}.`,
    promote: `Version ${version} was promoted.`,
    rollback: `Rolled back to version ${version}.`,
    delete: version ? `Version ${version} was deleted.` : "The model was deleted.",
  }[action];
  return h(
    "li",
    h("time", { datetime: at }, moment(at)),
    h("span", text, reason && h("span.muted", ` ${reason}`)),
  );
}
