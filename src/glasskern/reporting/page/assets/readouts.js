// Reading values off a picture: under the pointer, with the arrow keys, at a typed value, or against
// a base. Names only ever become text.
// Each picture carries its entries, as `Picture._readout` in cards.py lays them out.
(() => {
  const INVERSE_LINKS = { identity: (sum) => sum, log: Math.exp, logit: (sum) => 1 / (1 + Math.exp(-sum)) };
  const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
  // Page Up and Page Down move by so many entries.
  const LEAP = 10;

  function probability(share) {
    const nearer = Math.min(share, 1 - share);
    if (nearer < 1e-4) return share < 0.5 ? "<0.01%" : ">99.99%";
    return `${(100 * share).toFixed(nearer >= 0.01 ? 1 : nearer >= 0.001 ? 2 : 3)}%`;
  }

  function onScale(effect, [, link, start, isShare, digits]) {
    const value = INVERSE_LINKS[link](start + effect);
    if (isShare) return probability(value);
    const size = Math.abs(value);
    const notation = size === 0 || (size >= 1e-4 && size < 1e9) ? "standard" : "scientific";
    const isWhole = notation === "standard" && size >= 10 ** digits;
    const rounding = isWhole ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits };
    return value.toLocaleString("en-US", { notation, useGrouping: "min2", ...rounding }).replaceAll("-", "−");
  }

  function element(tag, ...children) {
    const made = document.createElement(tag);
    made.append(...children);
    return made;
  }

  const readings = document.getElementById("readings");
  const chosenReading = () => readings?.querySelector(":checked").value;

  function described([, label, values, intervals, rows], { names, colours, scales, weight }) {
    const scale = scales[chosenReading()] ?? Object.values(scales)[0];
    const lines = values.flatMap((value, k) => {
      const name = names[k] ?? scale[0];
      if (typeof value !== "number") return [element("span", `${name}: ${value ?? "none"} `)];
      const line = element("span", `${name}: `, element("b", onScale(value, scale)), " ");
      if (colours[k]) {
        line.className = "key";
        line.style.setProperty("--colour", colours[k]);
      }
      if (!intervals[k]) return [line];
      const ends = intervals[k].map((end) => onScale(end, scale)).join(" to ");
      if (values.length === 1) return [line, element("small", `90% confidence interval: ${ends} `)];
      line.append(element("small", `(${ends}) `));
      return [line];
    });
    const share = rows ? [element("small", `${rows} of the ${weight}`)] : [];
    return [element("strong", `${label} `), ...lines, ...share];
  }

  const leastBy = (entries, cost) => entries.reduce((best, entry, k) => (cost(entry) < cost(entries[best]) ? k : best), 0);

  // An entry's place is the mean of its marks, in percent of the picture.
  const placeOf = ([marks]) => [0, 1].map((axis) => marks.reduce((sum, mark) => sum + mark[axis], 0) / marks.length);

  function nearest({ entries, along }, x, y) {
    return leastBy(entries, (entry) => {
      const [across, down] = placeOf(entry);
      return Math.hypot(along === "y" ? 0 : across - x, along === "x" ? 0 : down - y);
    });
  }

  // On a map, an arrow goes to the nearest entry on that side, and keeps to its line if it can.
  function beside({ entries }, current, [right, down]) {
    const [x, y] = placeOf(entries[current]);
    const cost = (entry) => {
      const [dx, dy] = [placeOf(entry)[0] - x, placeOf(entry)[1] - y];
      const ahead = dx * right + dy * down;
      return ahead > 0 ? ahead + 10 * Math.abs(dx * down + dy * right) : Infinity;
    };
    const best = leastBy(entries, cost);
    return cost(entries[best]) < Infinity ? best : current;
  }

  function afterKey(key, data, current) {
    const direction = DIRECTIONS[key];
    if (direction && data.along === "both") return beside(data, current, direction);
    const steps = { Home: -Infinity, End: Infinity, PageUp: -LEAP, PageDown: LEAP };
    const step = direction ? direction[0] + direction[1] : steps[key];
    return step && Math.max(0, Math.min(data.entries.length - 1, current + step));
  }

  const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
  const plainNumber = (value, digits) => onScale(value, ["", "identity", 0, false, digits]);

  // The entry of a `WholeCurve` at a typed value, or else a sentence that says why there is none.
  function entryAt({ x, lines, special, isLog, digits, frame }, text) {
    if (!NUMBER.test(text)) return "Enter a number such as 1234.5, with no commas.";
    if (special.includes(Number(text))) return "That is a special code, which is not on the curve.";
    const at = isLog ? Math.log(text) : Number(text);
    if (!(x[0] <= at && at <= x.at(-1))) {
      const [low, high] = [x[0], x.at(-1)].map((end) => plainNumber(isLog ? Math.exp(end) : end, 7));
      return `The curve runs from ${low} to ${high}.`;
    }
    const k = x.findLastIndex((knot) => knot <= at);
    const between = (line) => line[k] + ((line[k + 1] - line[k]) * (at - x[k])) / (x[k + 1] - x[k]);
    const heights = lines.map((line) => (line[k] === null ? NaN : at === x[k] ? line[k] : between(line)));
    const inFrame = (value, [low, high, from, to]) => (value < low || value > high ? NaN : from + ((to - from) * (value - low)) / (high - low));
    const marks = (own) => own.map((y) => [inFrame(at, frame[0]), inFrame(y, frame[1])]).filter((mark) => mark.every(Number.isFinite));
    if (digits) {
      const [middle, ...ends] = heights.map((height) => plainNumber(height, digits));
      const intervals = ends.flatMap((end, j) => (j % 2 ? [] : [`${end} to ${ends[j + 1]}`]));
      return [marks([heights[0]]), text, [middle, ...intervals], []];
    }
    const effects = heights.filter((_, j) => j % 3 === 0);
    const intervals = effects.map((_, j) => (Number.isNaN(heights[3 * j + 1]) ? null : heights.slice(3 * j + 1, 3 * j + 3)));
    return [marks(effects), text, effects, intervals];
  }

  function addMarks(plot, marks, className) {
    for (const [x, y] of marks) plot.append(Object.assign(element("i"), { className, style: `left: ${x}%; top: ${y}%` }));
  }

  function readTyped(plot, box, data) {
    const [input, output] = box.querySelectorAll("input, output");
    function update() {
      for (const mark of plot.querySelectorAll(":scope > .typed")) mark.remove();
      const text = input.value.trim().replaceAll("−", "-");
      const entry = text && entryAt(data().curve, text);
      if (typeof entry === "string") return output.replaceChildren(entry);
      addMarks(plot, entry[0], "typed");
      output.replaceChildren(...described(entry, data()).slice(1));
    }
    input.addEventListener("input", update);
    readings?.addEventListener("change", update);
    box.hidden = false;
  }

  // As `level_contrasts` in contrasts.py lays them out.
  for (const box of document.querySelectorAll(".contrasts")) {
    const { labels, pairs, scales } = JSON.parse(box.dataset.contrasts);
    const select = box.querySelector("select");
    function update() {
      const [base, scale] = [select.selectedIndex, scales[chosenReading()] ?? scales.ratio];
      const rows = labels.flatMap((label, k) => {
        if (k === base) return [];
        const [later, earlier] = k > base ? [k, base] : [base, k];
        const [effect, ...ends] = pairs[(later * (later - 1)) / 2 + earlier].map((each) => (k > base ? each : -each) + 0);
        const interval = ends.sort((a, b) => a - b).map((end) => onScale(end, scale)).join(" to ");
        const figures = [element("strong", onScale(effect, scale)), ...(interval ? [interval] : [])];
        const cells = figures.map((figure) => Object.assign(element("td", figure), { className: "number" }));
        return [element("tr", element("td", `${label} against ${labels[base]}`), ...cells)];
      });
      box.querySelector("th.number").textContent = scale[0];
      box.querySelector("tbody").replaceChildren(...rows);
    }
    select.addEventListener("change", update);
    readings?.addEventListener("change", update);
    update();
    box.hidden = false;
  }

  for (const plot of document.querySelectorAll(".plot")) {
    const readout = Object.assign(element("div"), { className: "readout" });
    readout.setAttribute("aria-live", "polite");
    plot.append(readout);
    plot.tabIndex = 0;
    // With this role, a screen reader passes the arrow keys on.
    plot.setAttribute("role", "application");
    plot.setAttribute("aria-roledescription", "plot that the arrow keys read");
    let parsed, current = 0;
    const data = () => (parsed ??= JSON.parse(plot.dataset.readout));

    function hide() {
      for (const mark of plot.querySelectorAll(":scope > .pointed")) mark.remove();
      readout.replaceChildren();
    }

    function show(k) {
      const entry = data().entries[k];
      hide();
      if (!entry) return;
      current = k;
      addMarks(plot, entry[0], "pointed");
      readout.style.cssText = placeOf(entry)[0] < 50 ? "right: 0" : "left: 0";
      // Several lines of values would hide the picture, so they stand under it.
      readout.classList.toggle("long", entry[2].length > 1);
      readout.append(...described(entry, data()));
    }

    function point({ clientX, clientY }) {
      const { left, top, width, height } = plot.getBoundingClientRect();
      show(nearest(data(), (100 * (clientX - left)) / width, (100 * (clientY - top)) / height));
    }

    plot.addEventListener("pointermove", point);
    plot.addEventListener("pointerdown", point);
    plot.addEventListener("pointerleave", () => document.activeElement === plot || hide());
    plot.addEventListener("focus", () => show(current));
    plot.addEventListener("blur", hide);
    plot.addEventListener("keydown", (event) => {
      if (event.key === "Escape") return hide();
      const next = event.altKey || event.ctrlKey || event.metaKey ? undefined : afterKey(event.key, data(), current);
      if (next === undefined) return;
      event.preventDefault();
      show(next);
    });
    // A readout on the last scale must not outlive it.
    readings?.addEventListener("change", hide);
    const box = plot.parentElement.querySelector(".read-at");
    if (box) readTyped(plot, box, data);
  }
})();
