"""Hold torch.distributions and torch.special against PyTorch and SciPy, through `tch calc`.

    python tests/parity/distributions.py build/tch [WORD]...

Densities, moments, entropies, divergences and their gradients must be PyTorch's. Seeded samples
must pass goodness-of-fit tests, and the special functions must be SciPy's far beyond OpInfo's
range. With words, only the checks whose names hold one are made.
"""

from __future__ import annotations

import math
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy import special, stats

from verdicts import check_each

TCH = str(Path(sys.argv[1]).resolve())
DRAWS = 20000
LEAST_P_VALUE = 1e-4  # about a hundred tests are made, each with a fixed seed

# x is real, a and b are positive, and u lies between 0 and 1. All are [2, 3].
FAMILIES = [
    "Normal(x, a)",
    "LogNormal(x, a)",
    "HalfNormal(a)",
    "HalfCauchy(a)",
    "Uniform(x - 3, a + b + 3)",
    "Exponential(a)",
    "Laplace(x, a)",
    "Cauchy(x, a)",
    "Gumbel(x, a)",
    "Weibull(a, b + 1)",
    "Pareto(a, b + 2)",
    "Gamma(a, b)",
    "Chi2(a)",
    "Beta(a, b)",
    "StudentT(a * 2, x, b)",
    "Dirichlet(a)",
    "MultivariateNormal(x, a.mT @ a + b[0].diag())",
    "MultivariateNormal(x[0], precision_matrix=a.mT @ a + b.diag_embed())",
    "MultivariateNormal(x, scale_tril=(a.mT @ b).tril())",
    "Bernoulli(u)",
    "Bernoulli(logits=x)",
    "Binomial(7, u)",
    "Geometric(u)",
    "Poisson(a)",
    "NegativeBinomial(a, logits=x)",
    "Categorical(a)",
    "Categorical(logits=x)",
    "OneHotCategorical(logits=x)",
    "OneHotCategoricalStraightThrough(a)",
    "Multinomial(5, a)",
    "RelaxedBernoulli(b[0, 0] + 1, logits=x)",
    "RelaxedOneHotCategorical(b[0, 0] + 1, a)",
    "Independent(Normal(x, a), 1)",
    "MixtureSameFamily(Categorical(b), Normal(x, a))",
    "MixtureSameFamily(Categorical(b[:, 0]), Independent(Laplace(x, a), 1))",
    "TransformedDistribution(Normal(x, u), [TanhTransform(), AffineTransform(b, -a)])",
    "TransformedDistribution(Normal(x[0], 1.0), AffineTransform(b, a, 1))",
    "TransformedDistribution(Gamma(a, b), [ExpTransform().inv, SigmoidTransform()])",
    "TransformedDistribution(Laplace(x, a), ComposeTransform([SoftplusTransform()]))",
]
QUERIES = ["mean", "variance", "stddev", "mode", "entropy()", "log_prob(v)", "cdf(v)", "icdf(u)"]
MIXED_PAIRS = [
    *[(p, "Normal(x, a)") for p in ("Beta(a, b)", "Gamma(a, b)", "Gumbel(x, b)", "Laplace(x, b)")],
    *[(p, "Normal(x, a)") for p in ("Exponential(b)", "Uniform(-a, b)", "Pareto(a, b + 2)")],
    ("Normal(x, a)", "Laplace(u, b)"),
    ("Exponential(a)", "Gamma(a, b)"),
    ("Gamma(a, b)", "Exponential(u)"),
    ("Uniform(-a, b)", "Uniform(-2 * a, 3 * b)"),
]

# A scalar of each sample, and its distribution.
FITS = {
    "Normal(1, 2).sample(n)": stats.norm(1, 2),
    "LogNormal(1, 0.5).sample(n)": stats.lognorm(0.5, scale=math.e),
    "HalfNormal(2).sample(n)": stats.halfnorm(scale=2),
    "HalfCauchy(2).sample(n)": stats.halfcauchy(scale=2),
    "Uniform(-1, 3).sample(n)": stats.uniform(-1, 4),
    "Exponential(4).sample(n)": stats.expon(scale=0.25),
    "Laplace(1, 2).sample(n)": stats.laplace(1, 2),
    "Cauchy(1, 2).sample(n)": stats.cauchy(1, 2),
    "Gumbel(1, 2).sample(n)": stats.gumbel_r(1, 2),
    "Weibull(2, 1.5).sample(n)": stats.weibull_min(1.5, scale=2),
    "Pareto(2, 3).sample(n)": stats.pareto(3, scale=2),
    **{f"Gamma({a}, 2).sample(n)": stats.gamma(a, scale=0.5) for a in (0.1, 1, 3.5, 1000)},
    "Chi2(3).sample(n)": stats.chi2(3),
    "Beta(0.5, 2).sample(n)": stats.beta(0.5, 2),
    "StudentT(3, 1, 2).sample(n)": stats.t(3, 1, 2),
    "Dirichlet(w * 5).sample(n)[:, 1]": stats.beta(1.5, 3.5),
    "MultivariateNormal(w, w.diag() + 1).sample(n).sum(1)": stats.norm(1, math.sqrt(10)),
    "Bernoulli(0.3).sample(n)": stats.bernoulli(0.3),
    "Geometric(0.2).sample(n)": stats.geom(0.2, loc=-1),
    **{f"Poisson({rate}).sample(n)": stats.poisson(rate) for rate in (0.3, 9.9, 10, 55, 1e6)},
    **{
        f"Binomial({count}, {p}).sample(n)": stats.binom(count, p)
        for count, p in ((5, 0.4), (19, 0.5), (20, 0.5), (1000, 0.995), (100000, 0.7))
    },
    "NegativeBinomial(3, 0.8).sample(n)": stats.nbinom(3, 0.2),
    "Categorical(w).sample(n)": stats.rv_discrete(values=([0, 1, 2], [0.2, 0.3, 0.5])),
    "OneHotCategorical(w).sample(n)[:, 1]": stats.bernoulli(0.3),
    "Multinomial(12, w).sample(n)[:, 1]": stats.binom(12, 0.3),
    "RelaxedBernoulli(2, logits=1).sample(n).logit()": stats.logistic(0.5, 0.5),
    "RelaxedOneHotCategorical(2, w).sample(n).log().diff()[:, 0]": stats.logistic(
        math.log(1.5) / 2, 0.5
    ),
    "MixtureSameFamily(Categorical(w), Uniform(w.cumsum(0) - w, w.cumsum(0))).sample(n)": (
        stats.uniform()
    ),
}

SPECIAL: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    **{f"bessel_{name}(x)": getattr(special, name) for name in ("j0", "j1", "y0", "y1")},
    **{f"modified_bessel_{name}(x)": getattr(special, name) for name in ("k0", "k1")},
    **{f"{name}(x)": getattr(special, name) for name in ("i0e", "i1e", "erfcx", "log_ndtr")},
    "scaled_modified_bessel_k1(x)": special.k1e,
    "airy_ai(x)": lambda x: special.airy(x)[0],
    "ndtri(x.exp())": lambda x: special.ndtri(np.exp(x)),
    "zeta(2.5, x.abs())": lambda x: special.zeta(2.5, np.abs(x)),
    "legendre_polynomial_p(x.sin(), 200)": lambda x: special.eval_legendre(200, np.sin(x)),
}


def calc(expressions: list[str], arrays: dict[str, Any]) -> list[np.ndarray]:
    with tempfile.TemporaryDirectory() as scratch:
        plain: dict[str, Any] = {name: np.asarray(x) for name, x in arrays.items()}
        np.savez(f"{scratch}/in.npz", **plain)
        text = f"({', '.join(expressions)},)"
        command = [TCH, "calc", "--threads=1", "--seed=1", "-o", "out.npz", text, "in.npz"]
        done = subprocess.run(command, cwd=scratch, capture_output=True, text=True)
        assert not done.returncode, done.stderr
        with np.load(f"{scratch}/out.npz") as results:
            return [results[name] for name in results.files]


def in_torch(expression: str, arrays: dict[str, torch.Tensor]) -> Any:
    return eval(expression, {"torch": torch, **vars(torch.distributions), **arrays})


def parameters() -> dict[str, torch.Tensor]:
    torch.manual_seed(0)
    x, a, b, u = torch.rand(4, 2, 3, dtype=torch.float64)
    return {"x": 2 * x - 1, "a": 0.3 + 3 * a, "b": 0.3 + 3 * b, "u": 0.05 + 0.9 * u}


def with_gradients(expression: str) -> str:
    total = f"lambda x, a, b, u: ({expression}).sum()"
    return f"torch.cat(torch.func.grad({total}, (0, 1, 2, 3))(x, a, b, u))"


def agree(expressions: list[str], arrays: dict[str, torch.Tensor]) -> None:
    """Compares those that PyTorch implements."""
    wanted = {}
    for expression in expressions:
        try:
            wanted[expression] = in_torch(expression, arrays).numpy()
        except NotImplementedError:
            continue
    assert wanted
    for (expression, want), got in zip(wanted.items(), calc(list(wanted), arrays), strict=True):
        assert got.shape == want.shape, f"{expression}: {got.shape} for {want.shape}"
        # PyTorch keeps some numbers, such as a count that is an int, in float32.
        assert np.allclose(got, want, 1e-6, 1e-6, equal_nan=True), f"{expression}: {got} for {want}"


def check_family(family: str) -> None:
    arrays = parameters()
    arrays["v"] = in_torch(family, arrays).sample((4,))
    expressions = [f"{family}.{query}" for query in QUERIES]
    expressions.append(with_gradients(f"{family}.log_prob(v)"))
    expressions.append(f"torch.zeros_like({family}.sample((4,)))")
    other = f"(lambda x, a, b, u: {family})(x / 2, a * 0.8, b * 1.1, 1 - u)"
    if not family.startswith(("Transformed", "Relaxed", "Weibull")):
        expressions.append(f"torch.distributions.kl_divergence({family}, {other})")
    agree(expressions, arrays)


def check_mixed_divergences() -> None:
    agree([f"torch.distributions.kl_divergence({p}, {q})" for p, q in MIXED_PAIRS], parameters())


def check_fit(sample: str, law: Any) -> None:
    weights = np.array([0.2, 0.3, 0.5], np.float32)
    (x,) = calc([sample.replace("(n)", f"(({DRAWS},))")], {"w": weights})
    quantiles = law.cdf(x)
    if hasattr(law, "pmf"):  # spread each count's mass evenly over its step
        quantiles -= np.random.default_rng(0).random(DRAWS) * law.pmf(x)
    p_value = stats.kstest(quantiles, "uniform").pvalue
    assert p_value > LEAST_P_VALUE, f"p = {p_value}"


def check_implicit_gradients() -> None:
    """Each gamma sample moves as its quantile does, and a Beta's mean as its formula."""
    shapes = np.geomspace(0.1, 3000, 500)
    pair = "lambda a: (lambda x: (x.sum(), x))(Gamma(a, 1).rsample())"
    mean = f"lambda c: Beta(c[0], c[1]).rsample(({DRAWS},)).mean()"
    slopes, x, of_mean = calc(
        [f"torch.func.grad({pair}, has_aux=True)(a)", f"torch.func.grad({mean})(c)"],
        {"a": shapes, "c": np.array([0.5, 1.5])},
    )
    level, step = special.gammainc(shapes, x), 1e-5 * np.minimum(shapes, np.sqrt(shapes))
    moved = special.gammaincinv(shapes + step, level) - special.gammaincinv(shapes - step, level)
    assert np.allclose(slopes, moved / (2 * step), 1e-5, 0), slopes / moved * 2 * step
    assert np.allclose(of_mean, [1.5 / 4, -0.5 / 4], 0.03), of_mean


def check_special() -> None:
    sizes = np.concatenate([np.geomspace(1e-6, 600, 300), np.linspace(0.1, 30, 300)])
    x = np.concatenate([-sizes, sizes])
    results = calc([f"torch.special.{call}" for call in SPECIAL], {"x": x})
    for (call, function), got in zip(SPECIAL.items(), results, strict=True):
        floor = 1e-10 * (call.startswith(("bessel", "legendre")) | ("airy" in call) & (x < 0))
        apart = ~np.isclose(got, function(x), 1e-9, floor + 1e-300, equal_nan=True)
        assert not apart.any(), f"{call} at {x[apart][:3]}: {got[apart][:3]}"


def checks() -> Iterator[tuple[str, Callable[[], None]]]:
    yield from ((family, partial(check_family, family)) for family in FAMILIES)
    yield from ((sample, partial(check_fit, sample, law)) for sample, law in FITS.items())
    yield "mixed divergences", check_mixed_divergences
    yield "implicit gradients", check_implicit_gradients
    yield "special functions", check_special


def main() -> int:
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    chosen = [each for each in checks() if any(word in each[0] for word in sys.argv[2:] or [""])]
    return check_each(chosen)


if __name__ == "__main__":
    sys.exit(main())
