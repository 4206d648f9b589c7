// Figures and names in words.

export const count = (number) => number.toLocaleString("en", { maximumFractionDigits: 3 });
export const plural = (number, noun) => `${noun}${number === 1 ? "" : "s"}`;
export const counted = (number, noun) => `${count(number)} ${plural(number, noun)}`;
// Exact, since shares are thousandths: 0.995 leaves room that 100% would not.
export const percent = (share) => `${Number((share * 100).toFixed(1))}%`;
export const gib = (bytes) => Number((bytes / 2 ** 30).toFixed(1));
const mib = (bytes) => Math.round(bytes / 2 ** 20);
export const size = (bytes) => (bytes < 2 ** 30 ? `${mib(bytes)} MiB` : `${gib(bytes)} GiB`);
export const listed = (...parts) => parts.filter(Boolean).join(" · ");
export const fullName = (pod) => `${pod.namespace}/${pod.name}`;

// For a measurement. It is neither none nor all unless it is.
export function roughPercent(part) {
  if (part > 0 && part < 0.01) return "<1%";
  return `${Math.min(Math.round(part * 100), part < 1 ? 99 : 100)}%`;
}

export function age(created) {
  const seconds = Math.max(0, (Date.now() - Date.parse(created)) / 1000);
  const units = [[86400, "d"], [3600, "h"], [60, "min"]];
  const [length, unit] = units.find(([least]) => seconds >= least) ?? [1, "s"];
  return `${Math.floor(seconds / length)} ${unit}`;
}
