// The page's entries and display. `evaluate`, which works out the model, comes before this.
(() => {
  const model = JSON.parse(document.getElementById("calculator-model").textContent);

  // Entries. Each reader gives the number that Python would, or NaN. None guesses.

  const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
  const OFFSET = /(Z|[+-]\d\d:\d\d)$/;
  const DAY = 86400;
  const MICROSECONDS = { d: 864e8, day: 864e8, days: 864e8, h: 36e8, min: 6e7, s: 1e6, ms: 1e3 };

  function clockMicroseconds(text, mostHours = 23) {
    const parts = /^(\d+):([0-5]\d)(?::([0-5]\d)(?:\.(\d{1,6}))?)?$/.exec(text);
    if (!parts || Number(parts[1]) > mostHours) return NaN;
    const [, hours, minutes, seconds = 0, fraction = ""] = parts;
    return (hours * 3600 + minutes * 60 + Number(seconds)) * 1e6 + Number(fraction.padEnd(6, "0"));
  }

  function readDate(text) {
    const parts = /^(\d{4}-\d\d-\d\d)(?:[T ]([\d:.]+)(?:Z|([+-])(\d\d:\d\d))?)?$/.exec(text);
    if (!parts) return NaN;
    const [, day, clock = "0:00", sign, zone = "0:00"] = parts;
    const midnight = new Date(`${day}T00:00:00Z`);
    // A browser takes 30 February for a day in March.
    if (!midnight.toJSON()?.startsWith(day)) return NaN;
    const ahead = (sign === "-" ? -1 : 1) * clockMicroseconds(zone);
    return (midnight.getTime() * 1e3 + (clockMicroseconds(clock) - ahead)) / 1e6;
  }

  function offsetAt({ moments, offsets }, moment) {
    return offsets[Math.max(0, moments.findLastIndex((change) => change <= moment))];
  }

  // The moment at which the model's zone shows this time. The browser's own zone plays no part.
  function fromLocal({ zone, clock }, local) {
    const [before, after] = [-DAY, DAY].map((shift) => offsetAt(clock, local + shift));
    const fits = (ahead) => offsetAt(clock, local - ahead) === ahead;
    if (before === after || fits(before) !== fits(after)) return { value: local - (fits(before) ? before : after) };
    const ending = (ahead) => (ahead < 0 ? "-" : "+") + clockTime(Math.abs(ahead));
    const note = fits(before)
      ? `This time comes twice in ${zone}. For the second, end it with ${ending(after)}.`
      : `The clocks of ${zone} skip this time. It is read as ${ending(before)}.`;
    return { value: local - before, note };
  }

  // Where training had no zone, a time is read as its own clock shows it.
  function onModelClock(column, text, typed) {
    if (!OFFSET.test(text)) return column.clock ? fromLocal(column, typed) : { value: typed };
    if (column.zone !== "") return { value: typed };
    return { value: readDate(text.replace(OFFSET, "")), note: "The model has no time zone, so the offset is ignored." };
  }

  const clockTime = (seconds) => new Date(seconds * 1e3).toISOString().slice(11, 16);
  const CYCLES = {
    day: { hour: "2-digit", minute: "2-digit", hourCycle: "h23" },
    week: { weekday: "short" },
    month: { day: "numeric", month: "short" },
    year: { day: "numeric", month: "short" },
  };

  function placeInCycle(cycle, { clock }, moment) {
    if (Number.isNaN(moment)) return "missing";
    const local = new Date((moment + (clock ? offsetAt(clock, moment) : 0)) * 1e3);
    return local.toLocaleString("en-GB", { timeZone: "UTC", ...CYCLES[cycle] });
  }

  function readDuration(text) {
    const single = /^(-?\d+(?:\.\d+)?) *(days?|d|h|min|s|ms)$/.exec(text);
    if (single) return Math.round(single[1] * MICROSECONDS[single[2]] * 1e3) / 1e9;
    // As pandas writes them: "-1 days +23:00:00" is an hour less than nothing.
    const parts = /^(?:(\d+) days?,? |(-\d+) days? \+|(-))?(\d+:\d\d:[\d.]+)$/.exec(text);
    if (!parts) return NaN;
    const clock = (parts[3] ? -1 : 1) * clockMicroseconds(parts[4], Infinity);
    return ((parts[1] ?? parts[2] ?? 0) * MICROSECONDS.d + clock) / 1e6;
  }

  const READERS = {
    number: [(text) => (NUMBER.test(text) ? Number(text) : NaN), "a number such as 1234.5, with no commas"],
    date: [readDate, "a date such as 2024-03-31 or 2024-03-31 14:30"],
    time: [(text) => clockMicroseconds(text) / 1e6, "a time such as 14:30 or 14:30:15"],
    duration: [readDuration, "a duration such as 90 min, 2.5 h or 3 days 04:30:00"],
  };

  // A category of very many levels is typed. Its label is matched exactly, and a code by its value.
  const places = model.columns.map(
    ({ isTyped, levels }) => isTyped && new Map(levels.map((level, k) => [level, k])),
  );
  const MOST_SUGGESTIONS = 20;

  function readLevel(j, entry) {
    const { kind, levels } = model.columns[j];
    const text = kind === "code" ? entry.trim() : entry;
    if (!text) return { value: NaN, note: "Counts as missing." };
    const isNumber = kind === "code" && NUMBER.test(text) && Math.abs(text) < 2 ** 53;
    const value = places[j].get(text) ?? (isNumber ? places[j].get(String(Number(text))) : undefined);
    if (value !== undefined) return { value };
    return { value: levels.length, note: "Not a level of the model: counts as any other." };
  }

  // The encoded value, which is NaN if missing, with any note on it; or a fault.
  function read(j, entry) {
    const column = model.columns[j];
    const text = entry.trim().replaceAll("−", "-");
    if (column.isTyped) return readLevel(j, entry);
    if (column.levels) return { value: text ? Number(text) : NaN };
    const [reader, example] = READERS[column.kind];
    if (!text && column.takesMissing) return { value: NaN, note: "Counts as missing." };
    const typed = reader(text);
    if (!Number.isFinite(typed)) return { fault: `Enter ${example}.` };
    const { value, note } = column.kind === "date" ? onModelClock(column, text, typed) : { value: typed };
    if (column.first && value < column.first[0]) {
      return { fault: `The series are so many that this page starts at ${column.first[1]}.` };
    }
    if (note) return { value, note };
    if (column.isTrend && value > column.range[1]) return { value, note: "A forecast: the trend is carried on." };
    if (column.role === "exposure" && value < 0) return { fault: "An exposure cannot be negative." };
    if (column.isTrials && !Number.isInteger(value)) return { fault: "Trials are a whole number." };
    if (column.special.includes(value)) return { value, note: "A special code." };
    const isBeyond = column.range && (value < column.range[0] || value > column.range[1]);
    return { value, note: isBeyond ? "Outside the training range." : "" };
  }

  // The page. Names and levels only ever become text nodes.

  function element(tag, properties, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
  }

  function written(value, options) {
    const isExtreme = value !== 0 && !(Math.abs(value) >= 1e-6 && Math.abs(value) < 1e12);
    const notation = isExtreme ? "scientific" : "standard";
    return value.toLocaleString("en-US", { notation, useGrouping: "min2", ...options }).replaceAll("-", "−");
  }

  function percent(share) {
    if (share === 0) return "0%";
    if (share < 1e-4) return "<0.01%";
    return share > 0.9999 ? ">99.99%" : `${(100 * share).toFixed(2)}%`;
  }

  // The element's value keeps every digit.
  const figure = (value, text) => element("data", { value: String(value) }, text);

  function suggestions(input, levels) {
    const list = element("datalist", { id: `${input.id}-levels` });
    input.setAttribute("list", list.id);
    input.addEventListener("input", () => {
      const typed = input.value.toLowerCase();
      list.replaceChildren();
      for (const level of levels) {
        if (level.toLowerCase().includes(typed)) list.append(new Option(level, level));
        if (list.childElementCount === MOST_SUGGESTIONS) break;
      }
    });
    return list;
  }

  function field(column, j) {
    const id = `entry-${j}`;
    let input = element("input", { id, type: "text", autocomplete: "off", spellcheck: false });
    const lists = column.isTyped ? [suggestions(input, column.levels)] : [];
    if (column.levels && !column.isTyped) {
      input = element("select", { id, autocomplete: "off" });
      const options = document.createDocumentFragment();
      [...column.levels, "(any other)"].forEach((level, k) => options.append(new Option(level, k)));
      if (column.takesMissing) options.append(new Option("(missing)", ""));
      input.append(options);
    }
    input.value = column.start;
    input.setAttribute("aria-describedby", `note-${j}`);
    const note = element("small", { id: `note-${j}` });
    const role = column.role ? ` (${column.isTrials ? "trials" : column.role})` : column.zone ? ` (${column.zone})` : "";
    const label = element("label", { htmlFor: id }, column.name + (column.name.toLowerCase() === column.role ? "" : role));
    const entry = element("div", { className: column.kind === "date" ? "date" : "" }, label, input, note, ...lists);
    document.getElementById("entries").append(entry);
    return { input, note };
  }

  function showReasons([{ effect: intercept }, ...reasons]) {
    const total = reasons.reduce((sum, { effect }) => sum + effect, intercept);
    const largest = Math.max(0, ...reasons.map(({ effect }) => Math.abs(effect))) || 1;
    const decimals = Math.min(20, Math.max(0, 2 - Math.floor(Math.log10(largest))));
    const digits = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
    const line = (name, effect, isTerm, place) => {
      const bar = element("span", { className: effect < 0 ? "less" : "more" });
      bar.style.width = `${isTerm ? (50 * Math.abs(effect)) / largest : 0}%`;
      const signDisplay = isTerm ? "exceptZero" : "auto";
      const notation = Math.abs(effect) < 1e12 ? "standard" : "scientific";
      const text = written(effect, { ...digits, signDisplay, notation });
      return element(
        "tr",
        { className: isTerm ? "" : "total" },
        element("th", { scope: "row" }, name, ...(place ? [element("small", {}, place)] : [])),
        element("td", { className: "push" }, bar),
        element("td", { className: "number" }, figure(effect, text)),
      );
    };
    const ranked = [...reasons].sort((a, b) => Math.abs(b.effect) - Math.abs(a.effect));
    reasonRows.append(
      line("Starting value", intercept),
      ...ranked.map(({ name, effect, place }) => line(name, effect, true, place)),
      line("Sum", total),
    );
  }

  // The survival, and then each cause's incidence. Hazards are constant between the curve's times,
  // and what the survival loses there is shared out by them. The last ones carry on.
  function chancesAt(times, hazards, time) {
    let survival = 1;
    const incidences = hazards.map(() => 0);
    for (let k = 1; k < times.length && times[k - 1] < time; k++) {
      const end = k === times.length - 1 ? time : Math.min(time, times[k]);
      const rises = hazards.map((own) => own[k] - own[k - 1]);
      const rise = rises.reduce((sum, each) => sum + each);
      if (!rise) continue;
      const left = survival * Math.exp((-rise * (end - times[k - 1])) / (times[k] - times[k - 1]));
      rises.forEach((own, cause) => (incidences[cause] += ((survival - left) * own) / rise));
      survival = left;
    }
    return [survival, ...incidences];
  }

  function medianOf(times, hazards) {
    const whole = times.slice(0, -1).map((_, k) => hazards.reduce((sum, own) => sum + own[k], 0));
    const k = whole.findIndex((hazard) => hazard >= Math.LN2);
    if (k < 0) return NaN;
    return times[k - 1] + ((times[k] - times[k - 1]) * (Math.LN2 - whole[k - 1])) / (whole[k] - whole[k - 1]);
  }

  const CURVE_POINTS = 160; // One for every other pixel.
  const FEWEST_POINTED = 20; // The pointer moves by a power of ten, in at least so many steps.

  function readTime({ times, unit }, text) {
    const value = READERS.number[0](text.trim()) * unit;
    if (!(value >= 0 && value < Infinity)) return { fault: "Enter a number from 0 on, with no commas." };
    return { value, note: value > times.at(-2) ? "Past the last event in training: the last hazard is carried on." : "" };
  }

  function showSurvival({ times, causes, ticks, name, unit, suffix }, hazards, asked) {
    const end = times.at(-2) || 1;
    const draw = (tag, attributes, text = "") => {
      const made = document.createElementNS(chart.namespaceURI, tag);
      for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
      made.textContent = text;
      chart.append(made);
    };
    const x = (time) => 44 + (336 * time) / end;
    const y = (height) => 170 - 160 * height;
    for (const height of [0, 0.25, 0.5, 0.75, 1]) {
      draw("path", { d: `M${x(0)} ${y(height)}H${x(end)}` });
      draw("text", { x: 38, y: y(height) + 4, "text-anchor": "end" }, `${100 * height}%`);
    }
    for (const [time, label] of ticks) {
      draw("path", { d: `M${x(time)} ${y(0)}V${y(1)}` });
      draw("text", { x: x(time), y: 187, "text-anchor": "middle" }, label);
    }
    draw("text", { x: x(end / 2), y: 204, "text-anchor": "middle" }, name);
    const drawn = Array.from({ length: CURVE_POINTS + 1 }, (_, k) => (end * k) / CURVE_POINTS);
    const heights = drawn.map((time) => chancesAt(times, hazards, time));
    const chances = chancesAt(times, hazards, asked);
    const when = `${suffix ? "" : "time "}${written(asked / unit, { maximumSignificantDigits: 6 })}${suffix}`;
    const lines = [[`Survival to ${when}`, "var(--ink)"], ...causes.map(([cause, colour]) => [`Cause ${cause} by then`, colour])];
    lines.forEach(([label, colour], line) => {
      const style = `--colour: ${colour}`;
      draw("polyline", { style, points: drawn.map((time, k) => `${x(time)},${y(heights[k][line])}`).join(" ") });
      if (asked <= end) draw("circle", { style, cx: x(asked), cy: y(chances[line]), r: 4 });
      const key = element("small", causes.length ? { className: "key", style } : {}, label);
      answer.append(element("p", {}, key, figure(chances[line], percent(chances[line]))));
    });
    const pointedAt = ({ clientX }) => {
      const { left, width } = chart.getBoundingClientRect();
      const share = ((chart.viewBox.baseVal.width * (clientX - left)) / width - x(0)) / (x(end) - x(0));
      const step = 10 ** Math.floor(Math.log10(end / unit / FEWEST_POINTED));
      return Number((step * Math.round((Math.min(Math.max(share, 0), 1) * end) / unit / step)).toPrecision(6));
    };
    chart.onpointermove = (event) => {
      const time = pointedAt(event);
      const found = chancesAt(times, hazards, time * unit).map(percent);
      const others = causes.map(([cause], k) => `, cause ${cause} ${found[k + 1]}`).join("");
      document.getElementById("pointed-time").textContent = `At ${suffix ? "" : "time "}${time}${suffix}: survival ${found[0]}${others}`;
      chart.querySelector(".pointed")?.remove();
      draw("path", { class: "pointed", d: `M${x(time * unit)} ${y(0)}V${y(1)}` });
    };
    chart.onclick = (event) => {
      fields.at(-1).input.value = pointedAt(event);
      update();
    };
    if (!causes.length) answer.append(element("p", {}, element("small", {}, "Event by then"), figure(chances[1], percent(chances[1]))));

    const median = medianOf(times, hazards);
    const isReached = !Number.isNaN(median);
    const text = isReached ? written(median / unit, { maximumSignificantDigits: 4 }) + suffix : "not reached";
    answer.append(element("p", {}, element("small", {}, "Median survival"), figure(median, text)));
  }

  const quantiles = model.interval && quantilesOf(model.interval.outcome);

  // With three digits of its width, which is about how closely it follows Python's.
  function showInterval({ steps, levels, outcome }, found) {
    const row = Object.fromEntries(Object.entries(steps).map(([name, step]) => [name, found[step]]));
    const ends = quantiles(row, levels);
    const unit = outcome.isWhole ? 0 : Math.floor(Math.log10(ends[1] - ends[0] || 1)) - 2;
    const text = (end) => {
      const digits = Math.floor(Math.log10(Math.abs(end) || 1)) + 1 - unit;
      return written(end, { maximumSignificantDigits: Math.min(Math.max(digits, 2), 12) });
    };
    const [low, high] = ends.map((end) => figure(end, text(end)));
    const shown = ends.every(Number.isFinite) ? [low, " to ", high] : ["too wide to give"];
    answer.append(element("p", { id: "interval" }, element("small", {}, "90% prediction interval"), element("span", {}, ...shown)));
  }

  function refuse(text) {
    answer.append(element("p", { className: "fault" }, text));
  }

  function update() {
    answer.replaceChildren();
    reasonRows?.replaceChildren();
    if (chart) {
      chart.replaceChildren();
      chart.onpointermove = chart.onclick = null;
      document.getElementById("pointed-time").textContent = "Point at the curve to read it, or click to ask for that time.";
    }
    const entries = fields.map(({ input, note }, j) => {
      const entry = j < model.columns.length ? read(j, input.value) : readTime(model.curve, input.value);
      note.textContent = entry.fault ?? entry.note ?? "";
      input.setAttribute("aria-invalid", Boolean(entry.fault));
      return entry;
    });
    const faulty = [...model.columns, { name: "the time" }].filter((_, j) => entries[j]?.fault).map(({ name }) => name);
    if (faulty.length) return refuse(`No prediction: check ${faulty.join(", ")}.`);

    const found = evaluate(model.steps, entries.map(({ value }) => value));
    const isFinite = ({ step }) => Number.isFinite(found[step]);
    if (![model.answers, ...model.reasons].flat().every(isFinite)) {
      return refuse("No prediction: a value is too large.");
    }

    for (const { step, label, isProbability } of model.answers) {
      const value = found[step];
      const digits = Math.abs(value) < 1e4 ? { maximumSignificantDigits: 5 } : { maximumFractionDigits: 2 };
      const text = isProbability ? percent(value) : written(value, digits);
      answer.append(element("p", {}, element("small", {}, label), figure(value, text)));
    }
    if (model.interval) showInterval(model.interval, found);
    if (model.curve) showSurvival(model.curve, model.curve.steps.map((own) => own.map((step) => found[step])), entries.at(-1).value);
    const reasons = model.reasons[explained?.selectedIndex ?? 0];
    const reason = ({ name, step, cycle, source, levels, level }) => ({
      name,
      effect: found[step],
      place: cycle ? placeInCycle(cycle, model.columns[source], entries[source].value) : levels?.[found[level]],
    });
    if (reasons) showReasons(reasons.map(reason));
  }

  const [answer, reasonRows, explained, panel] = ["answer", "reasons", "explained", "what-if"].map(
    (id) => document.getElementById(id),
  );
  const chart = document.querySelector("#survival svg");
  const fields = model.columns.map(field);
  if (model.curve) fields.push({ input: document.getElementById("asked-time"), note: document.getElementById("time-note") });
  // After Back or a reload, a browser may refill entries without an event. `autocomplete` asks it
  // not to; where it does all the same, the answer follows.
  panel.addEventListener("input", update);
  panel.addEventListener("change", update);
  window.addEventListener("pageshow", update);
  panel.hidden = false;
  // The answer sticks to the top, and must not cover an entry that gets the focus.
  new ResizeObserver(() => panel.style.setProperty("--answer", `${answer.offsetHeight}px`)).observe(answer);
  update();
})();
