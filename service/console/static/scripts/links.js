// The console's own addresses.

export const home = "#/";
export const train = (name) => (name ? `#/train/${encodeURIComponent(name)}` : "#/train");
export const extend = (name) => `${train(name)}/rows`;
export const model = (name) => `#/models/${encodeURIComponent(name)}`;
export const report = (name, version) => `${model(name)}/${version}`;
export const predict = (name, version) => `${report(name, version)}/predict`;
export const drift = (name, version) => `${report(name, version)}/drift`;
export const effects = (name, version) => `${report(name, version)}/effects`;
