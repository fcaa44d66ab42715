// Shows one frame of the recording that recording.py made. Every number comes from there.
// Only the diagram and the formulas are markup, which Python has escaped; all else is set as text.

const $ = (id) => document.getElementById(id);
const { diagram, highlights, nodes, frames, traces, contours, unknowns } = JSON.parse($("recording").textContent);
const [firstSweep, lastSweep] = [frames[0].sweep, frames.at(-1).sweep];
const METHODS = { draw: "a direct draw", metropolis: "a Metropolis step", slice: "a slice step", own: "your own update" };
const endsSweep = (k) => frames[k].sweep !== frames[k + 1]?.sweep;
let now = 0;
let timer = null;

function show() {
  const frame = frames[now];
  const node = nodes[frame.node];
  showModel(frame, node);
  showWords(frame, node);
  (node.elements ? drawElements : drawCurve)(frame, node);
  const [x, y] = [traces[$("x").value], traces[$("y").value]];
  drawTrace($("trace-x"), x);
  if (y) {
    drawTrace($("trace-y"), y);
    drawPath(x, y);
  }
  $("jump").value = now;
  $("jump").setAttribute("aria-valuetext", `sweep ${frame.sweep}, ${node.name}`);
  $("sweep").value = frame.sweep;
  if (!timer) $("spoken").textContent = `Sweep ${frame.sweep}. ${$("conditional").textContent}. ${frame.working.join(". ")}`;
}

function showModel(frame, node) {
  const { shapes = [], arrows = [], blanket } = highlights[node.variable] ?? {};
  shapes.forEach((role, k) => ["shape", "label"].forEach((part) => $(`${part}-${k}`).setAttribute("class", role)));
  arrows.forEach((role, k) => $(`arrow-${k}`).setAttribute("class", role));
  $("blanket").textContent = blanket?.length ? "Markov blanket" : "";
  $("given").textContent = frame.given.join("\n").replaceAll(" ...", "\u00a0…");
  $("unseen").textContent = node.unseen ? `Not shown: ${node.unseen.toLocaleString("en")} more nodes like it` : "";
}

function showWords(frame, node) {
  $("heading").textContent = `${node.name}: ${METHODS[node.method]}`;
  const accepted = frame.accepted.filter(Boolean).length;
  const verdict = frame.accepted.length > 1 ? `${accepted} of ${frame.accepted.length} accepted` : accepted ? "Accepted" : "Rejected";
  $("verdict").textContent = frame.accepted.length ? verdict : "";
  $("verdict").className = accepted ? "" : "rejected";
  $("formula").innerHTML = node.formula.map((line) => `<div>${line}</div>`).join("");
  for (const size of [1.25, 1.1, 1, 0.9, 0.8, 0.7]) { // the largest that fits
    $("formula").style.fontSize = `${size}rem`;
    if ($("formula").scrollWidth <= $("formula").clientWidth && $("formula").scrollHeight <= $("formula").clientHeight) break;
  }
  $("conditional").textContent = `${node.name} | rest ${frame.conditional}`.replaceAll(" = ", "\u00a0=\u00a0");
  $("working").textContent = frame.working.join("\n");
  $("tally").textContent = frame.accepted.length ? `${frame.tally.join(" of ")} accepted so far` : "";
}

/** The axis of a curve. It stays still from sweep to sweep, unless that would squeeze the curve. */
function curveRange(frame, marks) {
  if (!frame.curve) return rangeOf(marks);
  const [low, high] = frame.curve.ends;
  const isNear = (value) => value !== null && value >= low - 2 * (high - low) && value <= high + 2 * (high - low);
  const later = frames.slice(frames.length / 4).filter((other) => other.node === frame.node && other.curve);
  const usual = later.flatMap((other) => other.curve.ends);
  return rangeOf([low, high, ...frame.value, ...marks.filter(isNear), ...(usual.every(isNear) ? usual : [])], 0.02);
}

function drawCurve(frame, node) {
  const [[before], [value], rejected] = [frame.before, frame.value, frame.rejected.flat()];
  const isRejected = frame.accepted[0] === false;
  const range = curveRange(frame, [before, value, ...rejected, ...frame.interval]);
  if (node.isWhole) range.splice(0, 2, range[0] - 0.6, range[1] + 0.6);
  const { ends: [low, high] = range, heights = [], peak = 1 } = frame.curve ?? {};
  const step = (high - low) / (heights.length - 1) || 1;
  const points = heights.map((height, k) => [low + k * step, (height / 1000) * peak]);
  const chart = new Chart(
    $("curve"),
    `The conditional of ${node.name}. It was ${before}, and is now ${value}.`,
    { range, name: node.name, isWhole: node.isWhole },
    { range: [0, 1.36 * peak], name: node.isWhole ? "probability" : "density" },
  );
  if (node.isWhole) {
    const bars = points.map(([x, y]) => [[x - 0.35 * step, 0], [x - 0.35 * step, y], [x + 0.35 * step, y], [x + 0.35 * step, 0]]);
    chart.line("density area", ...bars);
    chart.line("density", ...bars);
  } else {
    chart.line("density area", [[low, 0], ...points, [high, 0]]);
    chart.line("density bold", points);
  }

  const mark = (role, x, height, words) => { // one that is off the axis is pointed to
    if (x !== null) chart.line(role, [[x, 0], [x, height * peak]]);
    chart.label(role, [x ?? range[1], height * peak], x < range[0] ? `← ${words}` : x > range[1] ? `${words} →` : words);
  };
  chart.line("axis bold", frame.interval.map((x) => [x, 0.05 * peak]));
  for (const x of rejected) chart.cross("rejected bold", [x, frame.interval.length ? 0.05 * peak : 0], 0.3);
  if (isRejected) mark("rejected bold", rejected[0], 1.2, "proposed, and rejected");
  else mark("new bold", value, 1.2, frame.accepted.length ? "proposed, and accepted" : node.method === "own" ? "new" : "draw");
  mark("before", before, 1.04, isRejected ? "stays here" : "before");
  chart.dot("new", [value, 0], 0.35);
}

/** A vector or a matrix has no curve, so each element's move is drawn. */
function drawElements(frame, node) {
  const names = node.elements;
  const key = ["small dot: before", frame.rejected.length && "×: rejected", frame.bands.length && "band: 90% of the conditional"];
  const chart = new Chart(
    $("curve"),
    `The elements of ${node.name}, before and after.`,
    { range: rangeOf([frame.before, frame.value, frame.rejected, frame.bands].flat(2)), name: key.filter(Boolean).join("; ") },
    { range: [names.length - 0.5, -0.5], ticks: [...names.entries()].filter(([k]) => names.length < 13 || k % 2 === 0) },
  );
  frame.bands.forEach(([low, high], k) => chart.line("density area", [[low, k - 0.2], [high, k - 0.2], [high, k + 0.2], [low, k + 0.2]]));
  names.forEach((_, k) => {
    chart.line("new bold", [[frame.before[k], k], [frame.value[k], k]]);
    chart.dot("before", [frame.before[k], k], 0.22);
    chart.dot("new", [frame.value[k], k], 0.35);
    for (const { [k]: x } of frame.rejected) if (x !== frame.before[k] && x !== frame.value[k]) chart.cross("rejected", [x, k], 0.25);
  });
}

const rejectedSoFar = (...shown) => [...new Set(shown.flatMap((trace) => Object.keys(trace.rejected)))].filter((k) => k <= now + 1);

/** The axis of a trace. It closes in once a distant start has been left behind. */
function axisOf({ name, values }) {
  const [whole, later] = [values, values.slice(values.length / 8)].map((some) => rangeOf(some, 0.12));
  const isDistant = whole[1] - whole[0] > 3 * (later[1] - later[0]);
  return { name, range: isDistant && now > frames.length / 4 ? later : whole };
}

function drawPath(x, y) {
  const chart = new Chart($("path"), `The path of ${x.name} and ${y.name} so far.`, axisOf(x), axisOf(y));
  const bands = x === traces[0] && y === traces[1] ? contours : [];
  bands.forEach((band, k) => chart.line("density band", ...band).setAttribute("fill-opacity", 0.07 + 0.09 * k));
  const given = unknowns > 2 ? ", given the rest as they end" : "";
  $("shading").textContent = bands.length ? `Shaded: joint density${given}` : "";

  const points = x.values.slice(0, now + 2).map((value, k) => [value, y.values[k]]);
  chart.line("history", points);
  points.slice(1).forEach((point, k) => endsSweep(k) && chart.dot("density", point, 0.16));
  for (const k of rejectedSoFar(x, y)) {
    const proposal = [x, y].map((trace) => (k in trace.rejected ? trace.rejected[k] : trace.values[k]));
    chart.cross("rejected", proposal, k > now ? 0.3 : 0.15);
    if (k > now) chart.line("rejected", [points[k], proposal]);
  }
  if (now <= frames.length / 4) chart.label("axis", points[0], "start");
  chart.line("new bold", points.slice(-2));
  chart.dot("new", points.at(-1), 0.33);
}

function drawTrace(svg, trace) {
  const sweeps = { range: rangeOf([firstSweep - 1, lastSweep], 0.02), isWhole: true };
  const chart = new Chart(svg, `The trace of ${trace.name} so far.`, sweeps, axisOf(trace));
  const points = [[firstSweep - 1, trace.values[0]]];
  for (let k = 0; k <= now; k++) {
    const hasMoved = trace.values[k + 1] !== trace.values[k] || k + 1 in trace.rejected;
    if (hasMoved || endsSweep(k)) points[frames[k].sweep - firstSweep + 1] = [frames[k].sweep, trace.values[k + 1]];
  }
  chart.line("density", points);
  for (const k of rejectedSoFar(trace)) chart.cross("rejected", [frames[k - 1].sweep, trace.rejected[k]], 0.15);
  chart.dot("new", points.at(-1), 0.25);
}

// The controls.

function play(isOn) {
  clearInterval(timer);
  timer = isOn ? setInterval(() => go(now + 1, now + 2 < frames.length), $("speed").value) : null;
  $("play").textContent = isOn ? "Pause" : "Play";
}

function go(frame, keepsPlaying = false) {
  if (!keepsPlaying) play(false);
  now = Math.max(0, Math.min(frame, frames.length - 1));
  show();
}

/** The same node's update in another sweep. */
function goToSweep(sweep) {
  const wanted = Math.max(firstSweep, Math.min(Math.round(sweep), lastSweep));
  go(frames.findIndex((frame) => frame.sweep === wanted && frame.node >= frames[now].node));
}

const actions = {
  first: () => go(0),
  back: () => go(now - 1),
  forward: () => go(now + 1),
  last: () => go(frames.length - 1),
  play: () => {
    if (!timer && now === frames.length - 1) go(0);
    play(!timer);
    show();
  },
  theme: () => document.documentElement.classList.toggle("dark"),
  full: () => (document.fullscreenElement ? document.exitFullscreen() : document.documentElement.requestFullscreen()),
};
const keys = {
  ArrowLeft: actions.back,
  ArrowRight: actions.forward,
  PageUp: actions.back, // a presenter's clicker sends these two
  PageDown: actions.forward,
  "Shift ArrowLeft": () => goToSweep(frames[now].sweep - 1),
  "Shift ArrowRight": () => goToSweep(frames[now].sweep + 1),
  Home: actions.first,
  End: actions.last,
  " ": actions.play,
  f: actions.full,
  Escape: () => { // hands the keyboard back to the notebook or the slides
    window.frameElement?.blur();
    window.frameElement?.closest("[tabindex]")?.focus();
    parent.focus();
  },
};

function onKey(event) {
  const action = keys[(event.shiftKey ? "Shift " : "") + event.key];
  const controlsOwn = event.key === " " ? "button, select" : event.key === "Escape" ? ":not(*)" : "select, #sweep";
  if (!action || event.ctrlKey || event.altKey || event.metaKey || event.target.matches(controlsOwn)) return;
  event.preventDefault();
  action();
}

/** Dark if the text round the frame is light, as in a notebook's dark theme; on its own, as the system prefers. */
function followTheme() {
  const around = window.frameElement && getComputedStyle(window.frameElement).color.match(/[\d.]+/g);
  document.documentElement.classList.toggle("dark", around ? around[1] > 140 : prefersDark.matches);
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.onchange = followTheme;
if (window.frameElement) new MutationObserver(followTheme).observe(parent.document.body, { attributes: true });
followTheme();

$("diagram").innerHTML = diagram || "This model is too large to draw.";
for (const [axis, id] of ["x", "y"].entries()) {
  $(id).append(...traces.map((trace, k) => new Option(trace.name, k)));
  $(id).value = axis;
  $(id).onchange = show;
}
$("plane").hidden = $("trace-y").parentNode.hidden = traces.length < 2;
$("full").hidden = !document.fullscreenEnabled;
$("sweeps").textContent = `of ${lastSweep}`;
Object.assign($("jump"), { max: frames.length - 1, oninput: () => go($("jump").valueAsNumber) });
Object.assign($("sweep"), { min: firstSweep, max: lastSweep, onchange: () => goToSweep(Number($("sweep").value)) });
$("speed").onchange = () => play(Boolean(timer));
for (const [id, action] of Object.entries(actions)) {
  $(id).onclick = (event) => {
    if (event.detail) $(id).blur(); // after a click, Space plays, and does not press this button again
    action();
  };
}
document.onkeydown = onKey;
new ResizeObserver(() => document.body.clientWidth && show()).observe(document.body);
