"use strict";
// The value of each step of a graph, at one encoded row. A missing value is NaN.
function evaluate(steps, row) {
  const sum = (values) => values.reduce((total, value) => total + value);

  function curve([x], f) {
    if (Number.isNaN(x)) return f.missing;
    if (f.special.includes(x)) return f.specialEffects[f.special.indexOf(x)];
    let [low, high] = [0, f.knots.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (f.knots[middle] <= x) low = middle + 1;
      else high = middle;
    }
    const step = (x - f.knots[Math.max(low - 1, 0)]) / f.unit;
    return f.pieces[low].reduceRight((value, coefficient) => value * step + coefficient);
  }

  // A table is its doubles, row by row, in Base64. Only the one that is wanted is decoded.
  function lookup(indices, { shape, packed }) {
    const first = 8 * indices.reduce((place, index, k) => place * shape[k] + index, 0);
    const start = 4 * Math.floor(first / 3);
    const bytes = Uint8Array.from(atob(packed.slice(start, start + 16)), (c) => c.charCodeAt(0));
    return new DataView(bytes.buffer).getFloat64(first % 3, true);
  }

  const operations = {
    column: (_, { place, missing }) => (Number.isNaN(row[place]) ? (missing ?? NaN) : row[place]),
    constant: (_, value) => value,
    curve,
    lookup,
    total: sum,
    add: sum,
    dot: (values, weights) => sum(values.map((value, i) => value * weights[i])),
    smallest: (values, k) => Float64Array.from(values).sort()[k],
    label: (values, labels) => labels[values.indexOf(Math.max(...values))],
    exp: ([x], largest) => Math.exp(Math.min(x, largest)),
    remainder: ([x], period) => x - period * Math.floor(x / period),
    subtract: ([a, b]) => a - b,
    multiply: ([a, b]) => a * b,
    divide: ([a, b]) => a / b,
    negate: ([x]) => -x,
    square: ([x]) => x * x,
    log: ([x]) => Math.log(x),
    sqrt: ([x]) => Math.sqrt(x),
    cos: ([x]) => Math.cos(x),
    maximum: (values) => Math.max(...values),
  };

  const found = [];
  for (const [operation, operands, detail] of steps) {
    found.push(operations[operation](operands.map((place) => found[place]), detail));
  }
  return found;
}
