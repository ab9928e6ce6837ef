// Reading values off a picture, under the pointer or with the arrow keys. Names only ever become text.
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
    return value.toLocaleString("en-US", { notation, ...rounding }).replaceAll("-", "−");
  }

  function element(tag, ...children) {
    const made = document.createElement(tag);
    made.append(...children);
    return made;
  }

  function described([, label, values, intervals, rows], { names, colours, scales, weight }) {
    const reading = document.querySelector("#readings :checked")?.value;
    const scale = scales[reading] ?? Object.values(scales)[0];
    const lines = values.flatMap((value, k) => {
      const name = names[k] ?? scale[0];
      if (typeof value !== "number") return [element("span", `${name}: ${value ?? "none"} `)];
      const line = element("span", `${name}: `, element("b", onScale(value, scale)), " ");
      if (colours[k]) {
        line.className = "key";
        line.style.setProperty("--colour", colours[k]);
      }
      if (!intervals[k]) return [line];
      const band = intervals[k].map((end) => onScale(end, scale)).join(" to ");
      if (values.length === 1) return [line, element("small", `90% band: ${band} `)];
      line.append(element("small", `(${band}) `));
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
      for (const mark of plot.querySelectorAll(":scope > i")) mark.remove();
      readout.replaceChildren();
    }

    function show(k) {
      const entry = data().entries[k];
      hide();
      if (!entry) return;
      current = k;
      for (const [x, y] of entry[0]) plot.appendChild(element("i")).style.cssText = `left: ${x}%; top: ${y}%`;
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
    document.getElementById("readings")?.addEventListener("change", hide);
  }
})();
