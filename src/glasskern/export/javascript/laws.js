// The laws of functions/laws/. Each takes a mean and a deviation, and gives its y => P(Y ≤ y).
const laws = (() => {
  const { abs, exp, expm1, floor, log, log1p, max, min, sqrt } = Math;
  const clip = (x, low, high) => min(max(x, low), high);
  // Past this shape, the cube root of a gamma variable is normal to six digits.
  const LARGE = 1e4;

  // By Stirling's series, from 10 up.
  function logGamma(x) {
    if (x < 10) return logGamma(x + 1) - log(x);
    return (x - 0.5) * log(x) - x + log(2 * Math.PI) / 2 + (1 - (1 - 2 / (7 * x * x)) / (30 * x * x)) / (12 * x);
  }

  // 1/(b₀ + a₁/(b₁ + a₂/(b₂ + …))) by Lentz's method, for `next(n)` = [aₙ, bₙ].
  function fraction(first, next) {
    let [value, c, d] = [first, first, 0];
    for (let n = 1; n < 1e4 && abs(c * d - 1) > 1e-13; n++) {
      const [a, b] = next(n);
      [c, d] = [b + a / c || 1e-300, 1 / (b + a * d || 1e-300)];
      value *= c * d;
    }
    return 1 / value;
  }

  const normal = (z) => (1 + Math.sign(z) * gamma(0.5, (z * z) / 2)) / 2;

  // The regularised incomplete gamma function.
  function gamma(a, x) {
    if (!(x > 0 && x < Infinity)) return Number(x > 0);
    if (a > LARGE) return normal((Math.cbrt(x / a) - 1 + 1 / (9 * a)) * 3 * sqrt(a));
    const front = exp(a * log(x) - x - logGamma(a));
    if (x > a + 1) return 1 - front * fraction(x + 1 - a, (n) => [n * (a - n), x + 1 - a + 2 * n]);
    let [term, total] = [1 / a, 1 / a];
    for (let n = 1; term > 1e-14 * total; n++) total += term *= x / (a + n);
    return front * total;
  }

  // The regularised incomplete beta function. For large shapes, Paulson's formula or a gamma law.
  function beta(a, b, x, rest = 1 - x) {
    if (x <= 0 || rest <= 0) return Number(x > 0);
    if (min(a, b) > LARGE) {
      const [root, u, v] = [Math.cbrt((x * b) / (rest * a)), 1 / (9 * a), 1 / (9 * b)];
      return normal(((1 - v) * root - 1 + u) / sqrt(v * root * root + u));
    }
    if (b > LARGE ** 2) return gamma(a, (b + (a - 1) / 2) * log1p(x / rest));
    if (a > LARGE ** 2 || x * (b + 1) > rest * (a + 1)) return 1 - beta(b, a, rest, x);
    const front = exp(a * log(x) + b * log(rest) + logGamma(a + b) - logGamma(a) - logGamma(b)) / a;
    const top = (n, m = n >> 1) => (n % 2 ? -(a + m) * (a + b + m) : m * (b - m));
    return front * fraction(1, (n) => [(top(n) * x) / ((a + n - 1) * (a + n)), 1]);
  }

  // The least x from low to high at which a condition holds that then keeps holding.
  function least(holds, low, high, isWhole = false) {
    for (let k = 0; k < (isWhole ? 1100 : 50); k++) {
      const middle = isWhole ? floor(low / 2 + high / 2) : low / 2 + high / 2;
      if (!(low < middle && middle < high)) break;
      if (holds(middle)) high = middle;
      else low = middle;
    }
    return high;
  }

  // Of a count with the mean λ and the variance λ + aλ², given that it is not 0.
  function positiveMoments(rate, a) {
    const logZero = a ? -log1p(a * rate) / a : -rate;
    const mean = rate / -expm1(logZero);
    return [mean, max(mean * (1 + a * rate - mean * exp(logZero)), rate / 2)];
  }

  const rateBehind = (mean, a) => exp(least((x) => positiveMoments(exp(x), a)[0] >= mean, log(1e-15), log(mean)));
  const variation = (mean, deviation) => clip(deviation / mean, 1e-12, 1e12);

  function shares(mean, deviation, whole, { margins }) {
    const share = clip(mean / whole, 1e-100, 1 - 1e-15);
    const precision = clip((1 - share) / share / variation(mean, deviation) ** 2 - 1, 1e-6, 1e12);
    const [a, b] = [share * precision, (1 - share) * precision];
    return (y) => (y >= whole ? 1 : beta(a, b, clip(y / whole, margins[0], 1 - margins[1])));
  }

  // A beta-binomial's P(Y < steps), from the ratio of each probability to the one before.
  function firstChances(n, a, b, steps) {
    let [total, logChance] = [0, logGamma(n + b) - logGamma(b) - logGamma(n + a + b) + logGamma(a + b)];
    for (let k = 0; k < steps; k++) {
      total += exp(logChance);
      logChance += log(((n - k) * (k + a)) / ((k + 1) * (n - k - 1 + b)));
    }
    return total;
  }

  const named = {
    shares,
    gamma(mean, deviation) {
      const shape = variation(mean, deviation) ** -2;
      return (y) => gamma(shape, (y / mean) * shape);
    },
    tweedie(mean, deviation, _, { tweedie_power: power }) {
      const [rate, shape] = [variation(mean, deviation) ** -2 / (2 - power), (2 - power) / (power - 1)];
      if (rate > 1e8) return named.gamma(mean, deviation);
      const stride = max(floor(sqrt(rate / max(shape, 1)) / 3), 1);
      const amounts = [];
      for (let n = max(floor(rate - 8 * sqrt(rate)), 1); n < rate + 8 * sqrt(rate) + 8; n += stride) {
        amounts.push([n, stride * exp(n * log(rate) - rate - logGamma(n + 1))]);
      }
      return (y) => amounts.reduce((sum, [n, p]) => sum + p * gamma(n * shape, (y / mean) * rate * shape), exp(-rate));
    },
    counts(mean, deviation) {
      const excess = (deviation / mean) * deviation - 1;
      if (excess < 1e-7) return (y) => 1 - gamma(y + 1, mean);
      return (y) => beta(mean / excess, y + 1, 1 / (1 + excess), excess / (1 + excess));
    },
    "positive counts"(mean, deviation) {
      const product = max((deviation / mean) * deviation + (mean - 1), 1e-12);
      const isEnough = (x) => positiveMoments(product / (1 + exp(x)), exp(x))[0] <= mean;
      const a = exp(least(isEnough, log(1e-9), log(1e6)));
      const rate = rateBehind(mean, a);
      const above = (y) => beta(y + 1, 1 / a, (a * rate) / (1 + a * rate), 1 / (1 + a * rate));
      return (y) => (y < 1 ? 0 : 1 - (above(y) * positiveMoments(rate, a)[0]) / rate);
    },
    successes(mean, deviation, n) {
      const share = clip(mean / n, 1e-100, 1 - 1e-15);
      const excess = (variation(mean, deviation) ** 2 * share * n) / (1 - share) - 1;
      const correlation = min(excess / max(n - 1, 1), 1 - 1e-6);
      const [a, b] = [share, 1 - share].map((each) => each * (1 / max(correlation, 1e-10) - 1));
      return (y) => {
        if (y >= n) return 1;
        if (excess < 1e-7) return beta(n - y, y + 1, 1 - share, share);
        if (min(y + 1, n - y) > 500) return shares(mean, deviation, n, { margins: [0, 0] })(y + 0.5);
        return y < n - y ? firstChances(n, a, b, y + 1) : 1 - firstChances(n, b, a, n - y);
      };
    },
  };

  // The standard deviation, as `Outcome.deviations` has it.
  function deviation({ law, variance, power, trials, isWhole }, mean, dispersion, exposure) {
    if (law === "positive counts") {
      const [a, factor] = variance === "power" ? [0, dispersion] : [dispersion, 1];
      return sqrt(factor * positiveMoments(rateBehind(mean, a), a)[1]);
    }
    if (variance === "power") return sqrt(dispersion * exposure) * (mean / exposure) ** (power / 2);
    if (variance === "negative binomial") return sqrt(mean) * sqrt(1 + dispersion * mean);
    const factor = isWhole ? 1 + (exposure - 1) * min((dispersion - 1) / max(trials - 1, 1e-9), 1) : dispersion;
    return sqrt(mean * max(1 - mean / exposure, 1e-15) * factor);
  }

  return { named, deviation, positiveMoments, normal, least, clip };
})();
