// One model: its versions side by side, which one is live, and how it came to be.

import { get, modelPath, post, versionPath } from "../api.js";
import { fill, h } from "../dom.js";
import { counted, decimals, moment, significant, whole } from "../format.js";
import * as links from "../links.js";
import { accuracies } from "../parts/figures.js";
import { card, heading, liveBadge, table } from "../parts/frame.js";
import { runningJobs } from "../parts/job.js";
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

export async function modelPage({ model, signal }) {
  const page = h("div.stack");
  const jobs = await runningJobs(signal, { model, onEnd: redraw });
  let shown = PAGE;

  async function draw(notice) {
    const state = await get(modelPath(model));
    const { live_version: live, rollback_version: earlier, versions, history } = state;
    const numbers = versions
      .filter((n, at) => at >= versions.length - shown || n === live)
      .reverse();
    const reports = await Promise.all(
      numbers.map((version) =>
        get(versionPath(model, version)).catch((error) => ({ version, error })),
      ),
    );
    const hasRows = reports.find(({ version }) => version === live)?.options?.store_rows;
    fill(
      page,
      heading(model, {
        crumbs: [["Models", links.home]],
        about: live ? `Version ${live} answers requests.` : "No version is live. Promote one.",
        actions: [
          earlier && h("button", { onclick: () => rollBack(live, earlier) }, "Roll back"),
          hasRows && h("a.button", { href: links.extend(model) }, "Add rows"),
          h("a.button.primary", { href: links.train(model) }, "Train a new version"),
        ],
      }),
      notice,
      jobs,
      warningNotice({ warnings: reports.flatMap(({ error }) => error?.message ?? []) }),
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
      { "aria-label": `Promote version ${version}`, onclick: () => promote(live, version) },
      "Promote",
    );
    const status = version === live ? liveBadge() : !error && button;
    if (error) return [name, status, ...Array(7).fill("–")];
    const { length } = report.warnings;
    return [
      name,
      status,
      accuracies({ metrics, ...report }),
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

  /** It is refused unless `live`, which the person saw as live, still is. */
  async function change(action, live, options) {
    const done = ({ live_version }) => goodNotice(`Version ${live_version} is now live.`);
    const json = { ...options, expect_live: live ?? 0 };
    await redraw(await post(`${modelPath(model)}/${action}`, { json }).then(done, errorNotice));
  }

  async function promote(live, version) {
    const instead = live ? `, in place of version ${live}` : "";
    const consequence = `It will answer every request that names no version${instead}.`;
    if (await confirmed(`Make version ${version} live?`, consequence, "Promote", signal)) {
      await change("promote", live, { version });
    }
  }

  async function rollBack(live, earlier) {
    const consequence = `It was live before version ${live}, and will answer requests again.`;
    if (await confirmed(`Roll back to version ${earlier}?`, consequence, "Roll back", signal)) {
      await change("rollback", live);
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
