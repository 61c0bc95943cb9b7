// What a person has decided about a training. It outlasts any one file, and any one reading of it.

import { READING } from "./options.js";

/** As the server has it, `Body Mass` and `body_mass` are one name. */
const loosely = (name) =>
  name
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[\s_\ufeff\u200b]/g, "");

export class Plan {
  #names = []; // the columns of the file, as it is read now

  constructor({ types = {}, ignore = [], ...options }) {
    this.options = options;
    this.corrections = new Map([...Object.entries(types), ...ignore.map((n) => [n, "ignored"])]);
  }

  /** Corrections of other columns are kept, but rest until those columns return. */
  meet(names) {
    this.#names = names;
    for (const [name, type] of [...this.corrections]) {
      if (this.corrections.delete(name)) this.corrections.set(this.#find(name) ?? name, type);
    }
  }

  get target() {
    return this.#find(this.options.target);
  }

  correct(name, type) {
    this.corrections.set(name, type);
    if (!this.options.features) return;
    const others = this.options.features.filter((feature) => this.#find(feature) !== name);
    this.options.features = type === "ignored" ? others : [...others, name];
  }

  get reading() {
    return Object.fromEntries(Object.entries(this.options).filter(([name]) => name in READING));
  }

  /** The options of `/train`. */
  get request() {
    const { options, target } = this;
    const roles = [target, this.#find(options.weight), this.#find(options.id)];
    const corrected = [...this.corrections].filter(
      ([name]) => this.#names.includes(name) && !roles.includes(name),
    );
    return {
      ...options,
      target,
      features: options.features?.filter((name) => !target || this.#find(name) !== target),
      ignore: corrected.filter(([, type]) => type === "ignored").map(([name]) => name),
      types: Object.fromEntries(corrected.filter(([, type]) => type !== "ignored")),
    };
  }

  /** An inspected column, as it will be taken. */
  applied(column) {
    const { name } = column;
    if (name === this.target) return { ...column, type: "target", reason: "the label to predict" };
    const type = column.type !== "weight" && this.corrections.get(name);
    return type ? { ...column, type, reason: "your choice" } : column;
  }

  #find(name) {
    if (name == null || this.#names.includes(name)) return name;
    return this.#names.find((other) => loosely(other) === loosely(name));
  }
}
