// From the data of outcome.py, a function of a row's values and a level: the outcome's quantile.
// It takes the steps of model/reading/outcomes.py, which has the reasons for their constants.
function quantilesOf(outcome) {
  const { ceil, exp, hypot, log, max, min, sqrt } = Math;
  const { clip, least } = laws;
  const range = (n) => Array.from({ length: n }, (_, k) => k);
  const sum = (values) => values.reduce((total, value) => total + value, 0);
  const squares = (values) => sum(values.map((value) => value * value));

  // The fit's own uncertainty.

  const view = new DataView(new ArrayBuffer(4));

  // The entry at a place of a packed array. Only that one is decoded.
  function entry({ scale, bytes, text }, place) {
    const start = 4 * Math.floor((bytes * place) / 3);
    const own = atob(text.slice(start, start + 8)).slice((bytes * place) % 3);
    for (let k = 0; k < 4; k++) view.setUint8(k, k < bytes ? own.charCodeAt(k) : 0);
    return scale * view.getFloat32(0);
  }

  // The one or two nodes around a value, each with its share. A level is its own node.
  function located({ size, knots, special, straight, stepped, period }, value) {
    if (!knots) return [[value, 1]];
    if (Number.isNaN(value)) return [[size - 1, 1]];
    if (special.includes(value)) return [[knots.length + special.indexOf(value), 1]];
    const x = period ? value - period * Math.floor(value / period) : value;
    const below = max(knots.findLastIndex((knot) => knot <= x), 0);
    if (stepped || knots.length === 1) return [[below, 1]];
    const left = min(below, knots.length - 2);
    const share = (x - knots[left]) / (knots[left + 1] - knots[left]);
    const taken = straight ? share : clip(share, 0, 1);
    return [[left, 1 - taken], [left + 1, taken]];
  }

  // A table between the nodes of its last axes. `place` is that among any axes before them.
  function between(table, places, place = 0) {
    if (!places.length) return entry(table, place);
    const [own, ...others] = places;
    const size = table.shape.at(-places.length);
    return sum(own.map(([node, share]) => share * between(table, others, place * size + node)));
  }

  function beyondData({ knots, special, onward }, x) {
    if (!onward || Number.isNaN(x) || special.includes(x)) return 0;
    return min(max(onward[0] * (knots[0] - x), onward[1] * (x - knots.at(-1)), 0), 1e150);
  }

  // Those of the linear predictor: `within` the posterior, and for a trend or lying `beyond` the data.
  function variances({ root, twice, directions, terms }, row) {
    const [shared, moves, loadings] = [[1], range(directions.shape[0]).fill(0), new Map()];
    const load = (normal, value) => loadings.set(normal, (loadings.get(normal) ?? 0) + value);
    let [within, beyond] = [0, 0];
    for (const { axes, tables, factors, independent, trend, groups } of terms) {
      const places = axes.map((axis) => located(axis, row[axis.feature]));
      beyond += squares(axes.map((axis) => beyondData(axis, row[axis.feature])));
      shared.push(...tables.map((table) => between(table, places)));
      for (const k of range(factors[0]?.shape[0] ?? 0)) {
        shared.push(factors.reduce((product, factor, j) => product * between(factor, [places[j]], k), 1));
      }
      if (!groups) {
        if (trend) beyond += between(trend, places) ** 2;
        else within += between(independent, places) ** 2;
        continue;
      }
      const { functions, couplings, starts, normals, values, prior } = groups;
      const [group, count, width] = [row[axes[0].feature], ...prior.shape];
      const isNew = groups.new.includes(group) || group === axes[0].size - 1;
      for (const k of range(count)) {
        const [value, own] = [axes[1] ? between(functions, [places[1]], k) : 1, group * count + k];
        for (const j of moves.keys()) moves[j] += value * entry(couplings, own * moves.length + j);
        for (let j = entry(starts, own); j < entry(starts, own + 1); j++) load(entry(normals, j), value * entry(values, j));
        for (const j of range(isNew ? width : 0)) load(`${axes[0].feature} ${j}`, value * entry(prior, k * width + j));
      }
    }
    const [n, ofShared] = [shared.length, shared.map(() => 0)];
    for (let i = 0, place = 0; i < n; i++) {
      const value = shared[i] - sum(moves.map((move, j) => move * entry(directions, j * n + i)));
      for (let j = i; j < n; j++) ofShared[j] += value * entry(root, place++);
    }
    within += squares([...ofShared, ...loadings.values()]) - min(twice, ofShared[0] ** 2);
    return { within, beyond };
  }

  // The outcome, over that uncertainty.

  const { link, truncation, scores, residuals, isWhole } = outcome;
  const expit = (x) => 1 / (1 + exp(-x));

  function rateAt(linear) {
    const x = clip(linear, -660, 660);
    if (link === "logit") return expit(x);
    return truncation === null ? exp(x) : laws.positiveMoments(max(exp(x), 1e-4), truncation)[0];
  }

  // Even steps across a standard normal, each with its weight.
  function grid(step, reach = 4.2) {
    const points = range(2 * ceil(reach / step) + 1).map((k) => (k - ceil(reach / step)) * step);
    const total = sum(points.map((z) => exp((-z * z) / 2)));
    return points.map((z) => [z, exp((-z * z) / 2) / total]);
  }

  // The c at which the mean of link⁻¹(c + error) is link⁻¹(η).
  function centreOf(linear, variance) {
    if (link === "log") return linear - variance / 2;
    const chance = (c) => sum(grid(0.25, 7).map(([z, weight]) => weight * expit(c + z * sqrt(variance))));
    return least((c) => log(chance(c) / chance(-c)) >= linear, linear - 5, linear + 5);
  }

  // Laws with their weights, each at one value of the linear predictor and a little widened.
  function mixture(centre, error, moments) {
    const [[mean, deviation], [next]] = [centre, centre + 0.1].map(moments);
    const inner = min(error, max(clip((0.025 * deviation) / (next - mean), 0.1, 0.5), error / 4));
    const outer = sqrt(error ** 2 - inner ** 2);
    return (outer ? grid(1.2 * min(inner / outer, 1)) : [[0, 1]]).map(([z, weight]) => {
      const three = [[-sqrt(3), 1 / 6], [0, 4 / 6], [sqrt(3), 1 / 6]].map(([point, share]) => [
        share,
        ...moments(centre + z * outer + point * inner),
      ]);
      const mean = sum(three.map(([share, own]) => share * own));
      const deviation = hypot(...three.map(([share, own, spread]) => sqrt(share) * hypot(spread, own - mean)));
      return { weight, mean, deviation };
    });
  }

  return (row, levels) => {
    const { linear, dispersion, exposure = 1, chance = 1 } = row;
    if (!exposure) return levels.map(() => 0);
    const { within, beyond } = variances(outcome.posterior, row);
    const error = sqrt(within + beyond);
    if (link === "identity") {
      const deviation = hypot(laws.deviation(outcome, 1, dispersion, exposure), error * exposure);
      const warp = { knots: scores, special: [], straight: true };
      return levels.map((level) => {
        const score = least((z) => laws.normal(z) >= level, -9, 9);
        return linear * exposure + deviation * sum(located(warp, score).map(([k, share]) => share * residuals[k]));
      });
    }
    const kept = min((link === "log" ? 3 : 30) / error, 1);
    const parts = mixture(centreOf(linear, min(kept ** 2 * within, 9)), kept * error, (x) => {
      const mean = rateAt(x) * exposure;
      return [mean, laws.deviation(outcome, mean, dispersion, exposure)];
    });
    const cdfs = parts.map(({ mean, deviation }) => laws.named[outcome.law](mean, deviation, exposure, outcome));
    return levels.map((whole) => {
      const level = 1 - (1 - whole) / chance;
      const isReached = (y) => sum(cdfs.map((cdf, k) => parts[k].weight * cdf(y))) >= level;
      if (level <= 0 || isReached(0)) return 0;
      const bounds = parts.map(({ mean, deviation }) => mean + sqrt(level / (1 - level)) * deviation);
      const high = min(2 * max(...bounds), link === "logit" ? exposure : Infinity);
      if (isWhole) return least(isReached, 0, ceil(high), true);
      return high * exp(least((x) => isReached(high * exp(x)), -200, 0));
    });
  };
}
