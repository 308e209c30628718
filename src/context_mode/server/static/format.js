/* How numbers, times and the places of model calls are written. */

export const whole = (value) => value.toLocaleString("en-US");

export function compact(value) {
  const style = { notation: "compact", maximumFractionDigits: 1 };
  return value.toLocaleString("en-US", style);
}

export const counted = (count, noun) =>
  `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

export function duration(seconds) {
  if (seconds >= 1) return `${seconds.toFixed(1)} s`;
  return `${(seconds * 1000).toFixed(seconds < 0.01 ? 1 : 0)} ms`;
}

export function moment(epochSeconds) {
  return new Date(epochSeconds * 1000).toLocaleString(undefined, {
    month: "short",
    day: "numeric",
    hour: "2-digit",
    minute: "2-digit",
    hourCycle: "h23",
  });
}

/* "12" is the first call of turn 12, and "12.3" the third step of its tool loop. */
export const callNumber = ({ turn, step }) =>
  step > 1 ? `${turn}.${step}` : `${turn}`;
