// The console's own addresses.

export const home = "#/";
export const train = (name) => (name ? `#/train/${encodeURIComponent(name)}` : "#/train");
export const model = (name) => `#/models/${encodeURIComponent(name)}`;
export const report = (name, version) => `${model(name)}/${version}`;
export const predict = (name, version) => `${report(name, version)}/predict`;
